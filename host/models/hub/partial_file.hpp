#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "host/models/hub/digest.hpp"
#include "host/models/hub/files.hpp"

namespace tensai {

// A download in progress: NAME.tmp, with the ETag of its bytes in NAME.tmp.etag. Both outlast the
// object, so that a later run can go on. The caller holds the folder's lock.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path destination);

  // Gives up a download to there.
  static void remove(const std::filesystem::path& destination);

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }

  // Keeps the bytes so far only if they are of the version `etag`.
  void continue_version(const std::string& etag);
  void restart();
  void append(std::string_view bytes);
  // Call `restart` or `commit` next.
  std::string sha256() { return digest_.finish(); }
  // Syncs the file and gives it its name.
  void commit();

 private:
  std::filesystem::path destination_;
  std::filesystem::path path_;
  std::filesystem::path etag_path_;
  File file_;
  uint64_t size_;
  Digest digest_{"SHA256"};
};

}  // namespace tensai
