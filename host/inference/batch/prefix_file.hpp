// One file of the prefix store: the bytes of some pages, then a trailer that repeats the file's
// name and ends with their checksum.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace tensai {

struct PrefixFile {
  static constexpr char kExtension[] = ".prefix";

  std::filesystem::path path;
  std::vector<std::span<std::byte>> pieces;  // where its bytes are in the engine's states

  size_t size() const;
  // Fills the pieces. If the file is absent or damaged, it is removed and they are zero.
  bool read() const;
  void write() const;
};

}  // namespace tensai
