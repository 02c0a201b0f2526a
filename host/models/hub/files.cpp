#include "host/models/hub/files.hpp"

#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "host/core/support/fail.hpp"

namespace tensai {

namespace fs = std::filesystem;

void fail_to_write(const fs::path& path) {
  const char* reason = std::strerror(errno);
  fail("cannot write {}: {}; XDG_CACHE_HOME sets where models are kept", path.string(), reason);
}

File open_to_write(const fs::path& path, const char* mode) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  errno = error.value();
  File file(error ? nullptr : std::fopen(path.c_str(), mode), std::fclose);
  if (!file) fail_to_write(path);
  return file;
}

bool try_to_lock(const File& file) { return flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0; }

std::string read_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return trim(line);
}

void write_line(const fs::path& path, std::string_view line) {
  write_bytes(path, fmt::format("{}\n", line));
}

void write_bytes(const fs::path& path, std::string_view bytes) {
  const File file = open_to_write(path, "we");
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0) {
    fail_to_write(path);
  }
}

bool is_file(const fs::path& path) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown);
}

bool is_folder(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code unreadable;
  std::vector<fs::path> entries(fs::directory_iterator(folder, unreadable), {});
  std::ranges::sort(entries);
  return entries;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(path, folder).in2 == folder.end();
}

void remove_file(const fs::path& path) {
  if (std::remove(path.c_str()) != 0 && errno != ENOENT) fail_to_write(path);
}

std::string trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  return text.empty() ? "" : std::string(text.substr(text.find_first_not_of(kBlanks)));
}

}  // namespace tensai
