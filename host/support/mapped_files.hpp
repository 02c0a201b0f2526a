// A mapped file may be replaced or removed while it is in use, since the mapping keeps the old one.
// These are for a file that is cut or written to in place, as `cp` does to its target.
#pragma once

#include <sys/stat.h>

#include <span>
#include <string>
#include <vector>

#include "host/support/mapping.hpp"

namespace tensai {

// Makes a read of bytes that a file no longer has end the process with status 1 and a message that
// names the file, in place of a bus error.
void exit_on_lost_file_pages();

class MappedFileWatch {
 public:
  explicit MappedFileWatch(std::span<const Mapping> mappings);

  // Says which file has changed since the watch began. Empty if none has.
  std::string find_change() const;

 private:
  std::vector<std::pair<std::string, struct stat>> files_;
};

}  // namespace tensai
