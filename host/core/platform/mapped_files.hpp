// A mapped file may be replaced or removed while it is in use, since the mapping keeps the old one.
// These are for a file that is cut or written to in place, as `cp` does to its target.
#pragma once

#include <atomic>
#include <list>
#include <span>
#include <string>

#include "host/core/platform/mapping.hpp"

namespace tensai {

// Takes over the bus error from a read of bytes that a file no longer has. A watched file then
// reads as zeros and counts as changed. Any other ends the process with status 1 and its name.
void handle_lost_file_pages();

// Tells whether files are still as they were when they were mapped. A result that was computed from
// them is sound if they are unchanged afterwards. The const calls may run on any thread.
class MappedFileWatch {
 public:
  // The mappings must outlive it. Those of no file are passed over.
  explicit MappedFileWatch(std::span<const Mapping> mappings);
  MappedFileWatch(const MappedFileWatch&) = delete;
  MappedFileWatch& operator=(const MappedFileWatch&) = delete;
  ~MappedFileWatch();

  // For a file whose time of access others set, which leaves the same trace as a disguised write.
  void add_cache_entry(const Mapping& mapping) { add(mapping, true); }

  bool has_changed() const { return find_changed() != nullptr; }
  // Fails, naming the file, if one has.
  void check() const;

  struct File {
    File(const Mapping& mapping, int descriptor, bool is_cache_entry)
        : mapping(mapping), descriptor(descriptor), is_cache_entry(is_cache_entry) {}

    const Mapping& mapping;
    int descriptor;  // follows the file to any other name
    bool is_cache_entry;
    mutable std::atomic<bool> changed = false;
  };

 private:
  void add(const Mapping& mapping, bool is_cache_entry);
  const File* find_changed() const;

  std::list<File> files_;
};

}  // namespace tensai
