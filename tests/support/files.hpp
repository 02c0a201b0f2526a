#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tensai::test {

// A path below the source tree's tests/.
std::filesystem::path source_path(std::string_view relative);
// The folder that TENSAI_TEST_DATA names: other people's templates and vocabularies.
std::optional<std::filesystem::path> outside_data();

std::string read_file(const std::filesystem::path& path);
// Creates the folders on the way.
void write_file(const std::filesystem::path& path, std::string_view bytes);

// A fresh folder, removed with its contents at the end of the scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace tensai::test
