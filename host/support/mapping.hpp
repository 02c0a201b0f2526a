#pragma once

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

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
  // Differs for any other file, and for this one once it is changed.
  const std::string& stamp() const { return stamp_; }

 private:
  explicit Mapping(std::span<std::byte> bytes, std::string stamp = {})
      : bytes_(bytes), stamp_(std::move(stamp)) {}

  std::span<std::byte> bytes_;
  std::string stamp_;
};

// Stops counting part of a mapped file as this process's memory. It stays readable.
void release_file_pages(std::span<const std::byte> bytes);

}  // namespace tensai
