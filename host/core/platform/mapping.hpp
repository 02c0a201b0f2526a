#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace tensai {

// Pages of a file or of fresh memory. The address stays the same when the object moves.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  // Read-only. Fails with a message naming the path.
  static Mapping of_file(const std::filesystem::path& path);
  // Zeroed, and free until touched.
  static Mapping anonymous(size_t bytes);
  // Zeroed, in a file without a name, so that the system can take its pages back at any time.
  static Mapping on_disk(const std::filesystem::path& folder, size_t bytes);

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
  // Of a file: its absolute path, and its status when it was mapped.
  const std::filesystem::path& path() const { return path_; }
  const struct stat& status() const { return status_; }
  std::string stamp() const;

 private:
  std::span<std::byte> bytes_;
  std::filesystem::path path_;
  struct stat status_{};
};

// Differs for any other file, and for this one once it is changed.
std::string stamp_of(const struct stat& status);

// Stops counting part of a mapped file as this process's memory. It stays readable.
void release_file_pages(std::span<const std::byte> bytes);

}  // namespace tensai
