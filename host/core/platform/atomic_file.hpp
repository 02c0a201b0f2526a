#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "host/core/platform/permissions.hpp"

namespace tensai {

// A new file that takes its name only in `commit`. Until then the name keeps what it had, and
// neither an error nor a kill leaves anything behind. The exception is a file system without
// unnamed files, such as NFS or exFAT, where a kill leaves a file with `kPartialExtension`.
class AtomicFile {
 public:
  static constexpr char kPartialExtension[] = ".partial";

  // Starts as `size` zeros. Their room is taken at once where the file system can do that.
  AtomicFile(std::filesystem::path path, size_t size, mode_t mode);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Where this process finds the file before `commit`.
  std::filesystem::path temporary_path() const;
  // Several threads may write at once.
  void write(size_t position, std::span<const std::byte> bytes) const;
  // Starts finished bytes on their way to the disk, so that `commit` has little to wait for.
  void flush(size_t position, size_t size) const;
  void commit();

 private:
  AtomicFile(std::filesystem::path path, mode_t mode);
  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path partial_;
  int descriptor_;
  bool is_partial_named_ = false;
};

}  // namespace tensai
