#include "host/models/hub/partial_file.hpp"

#include <unistd.h>

#include <utility>

#include "host/models/hub/cache.hpp"

namespace tensai {

PartialFile::PartialFile(std::filesystem::path destination)
    : destination_(std::move(destination)),
      path_(destination_.string() + kPartialSuffix),
      etag_path_(path_.string() + kEtagSuffix),
      file_(open_to_write(path_, "ae")),
      size_(std::filesystem::file_size(path_)) {
  digest_.add_file(path_);
}

void PartialFile::remove(const std::filesystem::path& destination) {
  const std::string path = destination.string() + kPartialSuffix;
  remove_file(path);
  remove_file(path + kEtagSuffix);
}

void PartialFile::continue_version(const std::string& etag) {
  std::string stored = read_line(etag_path_);
  std::erase(stored, '"');  // the Go tensai keeps the quotes
  if (!etag.empty() && stored == etag) return;
  restart();
  write_line(etag_path_, etag);
}

void PartialFile::restart() {
  if (ftruncate(fileno(file_.get()), 0) != 0) fail_to_write(path_);
  size_ = 0;
  digest_ = Digest("SHA256");
}

void PartialFile::append(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() ||
      std::fflush(file_.get()) != 0) {
    fail_to_write(path_);
  }
  size_ += bytes.size();
  digest_.add(bytes);
}

void PartialFile::commit() {
  if (fsync(fileno(file_.get())) != 0 || std::rename(path_.c_str(), destination_.c_str()) != 0) {
    fail_to_write(destination_);
  }
  remove_file(etag_path_);
}

}  // namespace tensai
