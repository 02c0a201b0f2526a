// An entry is the packed bytes and then a trailer, which leaves the bytes aligned for huge pages.
#include "host/scheduler/pack_cache.hpp"

#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "host/support/fail.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".packed";

std::string name_prefix(const fs::path& model) {
  std::error_code gone;
  return hash_of(fs::canonical(model, gone).native()) + "-";
}

void expect(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

auto create(const fs::path& path) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "we"), std::fclose);
  expect(file != nullptr);
  return file;
}

void write_synced(const fs::path& path, std::span<const std::byte> bytes,
                  std::string_view trailer) {
  const auto file = create(path);
  expect(std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1 &&
         std::fwrite(trailer.data(), trailer.size(), 1, file.get()) == 1 &&
         std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0);
}

}  // namespace

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

PackCacheEntry::PackCacheEntry(PackCacheOptions options, const PackKey& key)
    : options_(std::move(options)),
      path_(options_.folder /
            text(name_prefix(key.model), hash_of(key.variant).substr(0, 8), kExtension)),
      trailer_("tensai packed weights " + hash_of(key.contents)) {}

std::optional<Mapping> PackCacheEntry::map(size_t bytes) const {
  Mapping file;
  try {
    file = Mapping::of_file(path_);
  } catch (const Error&) {
    return std::nullopt;
  }
  // Before the first read, which decides the size of the pages that come from the disk.
  madvise(file.data(), file.size(), MADV_HUGEPAGE);
  if (file.size() < bytes || file.text().substr(bytes) != trailer_) return std::nullopt;
  madvise(file.data(), file.size(), MADV_POPULATE_READ);
  std::error_code read_only;
  fs::last_write_time(path_, fs::file_time_type::clock::now(), read_only);
  tell("mapped " + path_.string());
  return file;
}

void PackCacheEntry::write(std::span<const std::byte> bytes) const {
  // One name for all, so that what a killed writer left is removed by the next.
  const fs::path partial = options_.folder / "partial";
  try {
    fs::create_directories(options_.folder);
    const auto lock = create(options_.folder / "lock");
    if (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0) fail("another process is writing");
    try {
      fs::remove(partial);
      fs::remove(path_);
      make_room(bytes.size() + trailer_.size());
      write_synced(partial, bytes, trailer_);
      fs::rename(partial, path_);
    } catch (const std::exception&) {
      fs::remove(partial);
      throw;
    }
    tell("wrote " + path_.string());
  } catch (const std::exception& error) {
    tell(fmt::format("nothing was written to {}: {}", options_.folder.string(), error.what()));
  }
}

void PackCacheEntry::make_room(size_t bytes) const {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  size_t used = 0;
  for (const fs::path& path : packed_files(options_.folder)) {
    entries.emplace_back(fs::last_write_time(path), path);
    used += fs::file_size(path);
  }
  // The cache leaves at least as much of the disk free as it takes.
  const size_t limit =
      std::min<size_t>(options_.most_bytes, (used + fs::space(options_.folder).available) / 2);
  if (bytes > limit) fail("it needs {} MiB and may hold {} MiB", bytes >> 20, limit >> 20);
  std::ranges::sort(entries);
  for (const auto& [time, path] : entries) {
    if (used + bytes <= limit) break;
    used -= fs::file_size(path);
    fs::remove(path);
  }
}

void PackCacheEntry::tell(std::string_view what) const {
  if (options_.detail) options_.detail(text("repack cache: ", what));
}

std::vector<fs::path> packed_files(const fs::path& folder, const fs::path& model) {
  const std::string prefix = model.empty() ? "" : name_prefix(model);
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(kExtension)) files.push_back(entry.path());
  }
  return files;
}

}  // namespace tensai
