#include "host/core/platform/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>

#include "host/core/support/fail.hpp"

namespace tensai {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(fs::path path, mode_t mode)
    : path_(std::move(path)),
      partial_(path_.parent_path() /
               fmt::format("tensai-{}-{:x}{}", getpid(),
                           std::chrono::system_clock::now().time_since_epoch().count(),
                           kPartialExtension)),
      descriptor_(
          open((path_.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)) {
  if (descriptor_ < 0 && errno == EOPNOTSUPP) {
    descriptor_ = open(partial_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    is_partial_named_ = true;
  }
  check(descriptor_ >= 0);
}

// Since it delegates, the destructor runs if there is no room.
AtomicFile::AtomicFile(fs::path path, size_t size, mode_t mode)
    : AtomicFile(std::move(path), mode) {
  const auto length = static_cast<off_t>(size);
  check(TEMP_FAILURE_RETRY(fallocate(descriptor_, 0, 0, length)) == 0 ||
        (errno == EOPNOTSUPP && ftruncate(descriptor_, length) == 0));
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (is_partial_named_) unlink(partial_.c_str());
}

fs::path AtomicFile::temporary_path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

void AtomicFile::write(size_t position, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(position)));
    check(written > 0);
    position += written;
    bytes = bytes.subspan(written);
  }
}

void AtomicFile::flush(size_t position, size_t size) const {
  sync_file_range(descriptor_, static_cast<off_t>(position), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
}

void AtomicFile::commit() {
  check(fsync(descriptor_) == 0);
  // A link cannot replace a file, and a rename needs a name to start from.
  if (!is_partial_named_) {
    check(linkat(AT_FDCWD, temporary_path().c_str(), AT_FDCWD, partial_.c_str(),
                 AT_SYMLINK_FOLLOW) == 0);
    is_partial_named_ = true;
  }
  check(rename(partial_.c_str(), path_.c_str()) == 0);
  is_partial_named_ = false;
}

void AtomicFile::check(bool succeeded) const {
  if (succeeded) return;
  const char* reason = std::strerror(errno);
  fail("cannot write {}: {}", path_.string(), reason);
}

}  // namespace tensai
