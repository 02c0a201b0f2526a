#include "tests/support/files.hpp"

#include <cstdlib>
#include <fstream>

#include "host/core/platform/mapping.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::test {

namespace fs = std::filesystem;

fs::path source_path(std::string_view relative) { return fs::path(TENSAI_TESTS_DIR) / relative; }

std::optional<fs::path> outside_data() {
  const char* folder = std::getenv("TENSAI_TEST_DATA");
  if (folder == nullptr) return std::nullopt;
  return folder;
}

std::string read_file(const fs::path& path) { return std::string(Mapping::of_file(path).text()); }

void write_file(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << bytes)) fail("cannot write {}", path.string());
}

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "tensai-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace tensai::test
