#include "host/core/platform/mapped_files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

using File = MappedFileWatch::File;

std::mutex watched_mutex;
std::set<const File*> watched_files;

// Of the file that is mapped there, or empty.
std::string path_at(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; getline(maps, line);) {
    char* dash = nullptr;
    const uintptr_t begin = std::strtoull(line.c_str(), &dash, 16);
    const uintptr_t end = std::strtoull(dash + 1, nullptr, 16);
    if (reinterpret_cast<uintptr_t>(address) - begin >= end - begin) continue;
    return line.substr(std::min(line.find('/'), line.size()));
  }
  return "";
}

bool replace_with_zeros(const void* address) {
  for (const File* file : watched_files) {
    const Mapping& mapping = file->mapping;
    const auto offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(mapping.data());
    if (offset >= mapping.size()) continue;
    file->changed = true;
    const size_t first = offset - offset % sysconf(_SC_PAGESIZE);
    return mmap(mapping.data() + first, mapping.size() - first, PROT_READ,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
  }
  return false;
}

// It may lock and allocate: the signal comes from a read of a file's pages, so neither from inside
// malloc nor while the mutex is held.
void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const std::scoped_lock lock(watched_mutex);
  if (info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr)) return;
  const std::string path = path_at(info->si_addr);
  if (info->si_code != BUS_ADRERR || path.empty()) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  dprintf(STDERR_FILENO,
          "tensai-host: %s was cut short or became unreadable while in use; start again once it is "
          "whole\n",
          path.c_str());
  _exit(1);
}

bool is_same_time(const timespec& left, const timespec& right) {
  return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

bool is_same_file(const struct stat& left, const struct stat& right) {
  return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

bool was_written(const File& file) {
  const struct stat& old = file.mapping.status();
  struct stat now{};
  if (fstat(file.descriptor, &now) != 0 || !is_same_file(now, old)) return false;
  if (now.st_size != old.st_size || !is_same_time(now.st_mtim, old.st_mtim)) return true;
  // `cp -p` sets the time of modification back, but nobody can set that of the last change. A new
  // name or link moves it too, and is no write.
  return !is_same_time(now.st_ctim, old.st_ctim) && !file.is_cache_entry &&
         now.st_nlink == old.st_nlink && stat(file.mapping.path().c_str(), &now) == 0 &&
         is_same_file(now, old);
}

}  // namespace

void handle_lost_file_pages() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

MappedFileWatch::MappedFileWatch(std::span<const Mapping> mappings) {
  for (const Mapping& mapping : mappings) add(mapping, false);
}

MappedFileWatch::~MappedFileWatch() {
  const std::scoped_lock lock(watched_mutex);
  for (const File& file : files_) {
    watched_files.erase(&file);
    close(file.descriptor);
  }
}

void MappedFileWatch::add(const Mapping& mapping, bool is_cache_entry) {
  if (mapping.path().empty()) return;
  const int descriptor = open(mapping.path().c_str(), O_PATH | O_CLOEXEC);
  const std::scoped_lock lock(watched_mutex);
  watched_files.insert(&files_.emplace_back(mapping, descriptor, is_cache_entry));
}

const File* MappedFileWatch::find_changed() const {
  for (const File& file : files_) {
    if (was_written(file)) file.changed = true;
    if (file.changed) return &file;
  }
  return nullptr;
}

void MappedFileWatch::check() const {
  // The server passes this on to its clients, who are not told where a model lies.
  if (const File* file = find_changed()) {
    fail("{} was changed while in use; try again, and next time replace it with `mv`",
         file->mapping.path().filename().string());
  }
}

}  // namespace tensai
