#include "host/inference/batch/prefix_file.hpp"

#include <algorithm>
#include <fstream>

#include "host/core/platform/atomic_file.hpp"
#include "host/core/scheduler/pack_cache.hpp"
#include "tensai/error.hpp"

namespace tensai {
namespace {

std::string hash_of_piece(std::span<const std::byte> piece) {
  return hash_of({reinterpret_cast<const char*>(piece.data()), piece.size()});
}

std::string trailer_of(const PrefixFile& file, std::string_view hashes) {
  return text("tensai prefix ", file.path.filename().string(), " ", hash_of(hashes));
}

bool read_whole(const PrefixFile& file) {
  if (std::error_code absent; std::filesystem::file_size(file.path, absent) != file.size())
    return false;
  std::ifstream stream(file.path, std::ios::binary);
  std::string hashes;
  for (const std::span<std::byte> piece : file.pieces) {
    stream.read(reinterpret_cast<char*>(piece.data()), std::ssize(piece));
    hashes += hash_of_piece(piece);
  }
  const std::string expected = trailer_of(file, hashes);
  std::string found(expected.size(), '\0');
  return stream.read(found.data(), std::ssize(found)) && found == expected;
}

}  // namespace

size_t PrefixFile::size() const {
  size_t bytes = trailer_of(*this, "").size();
  for (const std::span<std::byte> piece : pieces) bytes += piece.size();
  return bytes;
}

bool PrefixFile::read() const {
  if (read_whole(*this)) return true;
  // The pages will be used again, and a kernel may multiply their unwritten parts by zero.
  for (const std::span<std::byte> piece : pieces) std::ranges::fill(piece, std::byte{0});
  std::error_code kept;
  std::filesystem::remove(path, kept);
  return false;
}

void PrefixFile::write() const {
  AtomicFile file(path, size(), kOwnerOnly);
  std::string hashes;
  size_t position = 0;
  for (const std::span<std::byte> piece : pieces) {
    file.write(position, piece);
    hashes += hash_of_piece(piece);
    position += piece.size();
  }
  const std::string trailer = trailer_of(*this, hashes);
  file.write(position, std::as_bytes(std::span(trailer)));
  file.commit();
}

}  // namespace tensai
