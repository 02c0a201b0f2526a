// An entry is the packed bytes and then a trailer, which leaves the bytes aligned for huge pages.
// The trailer says what the entry was made for, and ends with a checksum of the bytes. The time of
// access tells when an entry was last used.
#include "host/core/scheduler/pack_cache.hpp"

#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>
// It makes the same calls use the CPU's widest vectors, without which they are slower than memory.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include <algorithm>
#include <cstring>
#include <memory>

#include "host/core/platform/atomic_file.hpp"
#include "host/core/platform/cache_folder.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".packed";

std::string name_prefix(const fs::path& model) {
  std::error_code gone;
  return hash_of(fs::canonical(model, gone).native()) + "-";
}

// Held until the file is closed or the process dies.
auto lock_for_writing(const fs::path& folder) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock(std::fopen((folder / "lock").c_str(), "we"),
                                                       std::fclose);
  if (!lock) throw std::system_error(errno, std::generic_category());
  if (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0) fail("another process is writing");
  return lock;
}

void remove_what_killed_writers_left(const fs::path& folder) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() == AtomicFile::kPartialExtension) fs::remove(file);
  }
}

// Of the hashes of each piece, so that threads can share the work.
std::string checksum_of(std::span<const std::byte> bytes, ThreadPool& pool) {
  constexpr size_t kPieceBytes = size_t{2} << 20;
  const auto count = static_cast<uint32_t>((bytes.size() + kPieceBytes - 1) / kPieceBytes);
  std::vector<XXH64_hash_t> hashes(count);
  pool.run({&count, 1}, [&](size_t, size_t piece, size_t) {
    const auto rest = bytes.subspan(piece * kPieceBytes);
    hashes[piece] = XXH3_64bits(rest.data(), std::min(rest.size(), kPieceBytes));
  });
  return hash_of({reinterpret_cast<const char*>(hashes.data()), count * sizeof(XXH64_hash_t)});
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
      contents_hash_(hash_of(key.contents)) {}

std::optional<Mapping> PackCacheEntry::map(size_t bytes, ThreadPool& pool) const {
  Mapping file;
  try {
    file = Mapping::of_file(path_);
  } catch (const Error&) {
    return std::nullopt;
  }
  // Before the first read, which decides the size of the pages that come from the disk.
  madvise(file.data(), file.size(), MADV_HUGEPAGE);
  if (file.size() < bytes) return std::nullopt;
  // Here a page that the disk can't deliver is an error, where a read of it would be a signal.
  const auto is_readable = [&](size_t first) {
    first -= first % sysconf(_SC_PAGESIZE);
    return madvise(file.data() + first, file.size() - first, MADV_POPULATE_READ) == 0 ||
           errno != EFAULT;
  };
  const std::string_view trailer = file.text().substr(bytes);
  if (!is_readable(bytes) || !trailer.starts_with(heading()) || !is_readable(0) ||
      trailer != heading() + checksum_of(file.bytes().first(bytes), pool)) {
    return std::nullopt;
  }
  mark_as_used(path_);
  tell("mapped " + path_.string());
  return file;
}

void PackCacheEntry::write(std::span<const std::byte> bytes) const {
  try {
    // Entries hold the weights of models that may be private.
    create_private_folder(options_.folder);
    const auto lock = lock_for_writing(options_.folder);
    remove_what_killed_writers_left(options_.folder);
    fs::remove(path_);
    ThreadPool this_thread(1);
    const std::string last = heading() + checksum_of(bytes, this_thread);
    make_room_among(packed_files(options_.folder), options_.folder, bytes.size() + last.size(),
                    options_.most_bytes);
    AtomicFile file(path_, bytes.size() + last.size(), kOwnerOnly);
    file.write(0, bytes);
    file.write(bytes.size(), std::as_bytes(std::span(last)));
    file.commit();
    mark_as_used(path_);
    tell("wrote " + path_.string());
  } catch (const std::exception& error) {
    tell(fmt::format("nothing was written to {}: {}", options_.folder.string(), error.what()));
  }
}

std::string PackCacheEntry::heading() const {
  return text("tensai packed weights ", contents_hash_, " ");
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
