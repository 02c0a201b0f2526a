#include "host/support/mapped_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <fstream>

namespace tensai {
namespace {

// Of the files that are mapped at these addresses.
std::vector<std::string> paths_at(std::span<const void* const> addresses) {
  std::vector<std::string> paths;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; paths.size() < addresses.size() && getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR, &begin, &end);
    const bool is_wanted = std::ranges::any_of(addresses, [&](const void* address) {
      return reinterpret_cast<uintptr_t>(address) - begin < end - begin;
    });
    if (const size_t path = line.find('/'); is_wanted && path != std::string::npos) {
      paths.push_back(line.substr(path));
    }
  }
  return paths;
}

// It may allocate: the signal comes from a read of a file's pages, so not from inside malloc.
void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  static std::atomic_flag is_reported;
  while (is_reported.test_and_set()) pause();
  const std::vector<std::string> paths = paths_at({&info->si_addr, 1});
  if (info->si_code != BUS_ADRERR || paths.empty()) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  dprintf(STDERR_FILENO,
          "tensai-host: %s was cut short or became unreadable while in use; start again once it is "
          "whole\n",
          paths.front().c_str());
  _exit(1);
}

}  // namespace

void exit_on_lost_file_pages() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

MappedFileWatch::MappedFileWatch(std::span<const Mapping> mappings) {
  std::vector<const void*> addresses(mappings.size());
  std::ranges::transform(mappings, addresses.begin(), &Mapping::data);
  for (const std::string& path : paths_at(addresses)) {
    if (struct stat status{}; stat(path.c_str(), &status) == 0) files_.emplace_back(path, status);
  }
}

std::string MappedFileWatch::find_change() const {
  for (const auto& [path, old] : files_) {
    struct stat now{};
    if (stat(path.c_str(), &now) != 0 || now.st_dev != old.st_dev || now.st_ino != old.st_ino) {
      continue;
    }
    if (now.st_size != old.st_size || now.st_mtim.tv_sec != old.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != old.st_mtim.tv_nsec) {
      return fmt::format(
          "{} was changed while in use; start again, and next time replace it with `mv`", path);
    }
  }
  return "";
}

}  // namespace tensai
