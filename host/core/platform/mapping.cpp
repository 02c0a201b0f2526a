#include "host/core/platform/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "host/core/support/fail.hpp"

namespace tensai {

Mapping::Mapping(Mapping&& other) noexcept
    : bytes_(std::exchange(other.bytes_, {})),
      path_(std::move(other.path_)),
      status_(other.status_) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  std::swap(path_, other.path_);
  std::swap(status_, other.status_);
  return *this;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(data(), size());
}

Mapping Mapping::of_file(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (std::error_code ignored; type == fs::file_type::not_found && fs::is_symlink(path, ignored)) {
    fail("cannot read {}: it is a broken link to {}", path.string(),
         fs::read_symlink(path, ignored).string());
  }
  if (error) fail("cannot read {}: {}", path.string(), error.message());
  if (type != fs::file_type::regular) {
    fail("cannot read {}: it is {}", path.string(),
         type == fs::file_type::directory ? "a folder" : "a pipe or a device, not a file");
  }
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0)
    fail("cannot read {}: {}", path.string(), std::strerror(errno));
  const auto size = static_cast<size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const int reason = errno;
  close(file);
  if (size == 0) return {};
  if (address == MAP_FAILED) fail("cannot map {}: {}", path.string(), std::strerror(reason));
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(address), size};
  mapping.path_ = fs::absolute(path, error);
  mapping.status_ = status;
  return mapping;
}

Mapping Mapping::anonymous(size_t bytes) {
  if (bytes == 0) return {};
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) fail("cannot allocate {} MiB: {}", bytes >> 20, std::strerror(errno));
  madvise(address, bytes, MADV_HUGEPAGE);
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(address), bytes};
  return mapping;
}

Mapping Mapping::on_disk(const std::filesystem::path& folder, size_t bytes) {
  std::string name = folder / ".tensai-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  // Without the room in hand, a full disk would show as a crash at a write.
  int reason = file < 0 || unlink(name.c_str()) != 0
                   ? errno
                   : posix_fallocate(file, 0, static_cast<off_t>(bytes));
  void* address = nullptr;
  if (reason == 0) address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (address == MAP_FAILED) reason = errno;
  if (file >= 0) close(file);
  if (reason != 0) {
    fail("cannot keep {} MiB in {}: {}", bytes >> 20, folder.string(), std::strerror(reason));
  }
  Mapping mapping;
  mapping.bytes_ = {static_cast<std::byte*>(address), bytes};
  return mapping;
}

std::string Mapping::stamp() const { return stamp_of(status_); }

std::string stamp_of(const struct stat& status) {
  return fmt::format("{} {} {}.{} {}.{};", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void release_file_pages(std::span<const std::byte> bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data() - lead), bytes.size() + lead, MADV_DONTNEED);
}

}  // namespace tensai
