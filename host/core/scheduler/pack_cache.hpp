// Packed weights on disk, so that a later start only maps them. No fault of the cache is an error:
// it costs the time to pack again.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host/core/platform/mapping.hpp"
#include "host/core/scheduler/thread_pool.hpp"

namespace tensai {

struct PackCacheOptions {
  std::filesystem::path folder;  // empty: nothing is read or written
  size_t most_bytes = size_t{32} << 30;
  size_t least_bytes = size_t{64} << 20;  // smaller models are packed in a moment
  // Told what the cache did, perhaps on another thread. May be empty.
  std::function<void(std::string_view)> detail;

  // For what backends compile, and for the results of self-tests.
  std::filesystem::path device_folder() const { return folder.empty() ? "" : folder / "devices"; }
};

struct PackKey {
  std::filesystem::path model;
  std::string variant;   // a model has one entry for each
  std::string contents;  // all that decides the bytes
};

// One model's place in the cache.
class PackCacheEntry {
 public:
  PackCacheEntry(PackCacheOptions options, const PackKey& key);

  // Nothing unless the file was written with this length and for the same contents, and still
  // matches its checksum. The pool's threads read all of it.
  std::optional<Mapping> map(size_t bytes, ThreadPool& pool) const;
  // Makes room by removing the entries that were used longest ago.
  void write(std::span<const std::byte> bytes) const;

 private:
  std::string heading() const;
  void tell(std::string_view what) const;

  PackCacheOptions options_;
  std::filesystem::path path_;
  std::string contents_hash_;
};

// 32 hexadecimal digits.
std::string hash_of(std::string_view bytes);

// The entries of one model, or of all if `model` is empty.
std::vector<std::filesystem::path> packed_files(const std::filesystem::path& folder,
                                                const std::filesystem::path& model = {});

}  // namespace tensai
