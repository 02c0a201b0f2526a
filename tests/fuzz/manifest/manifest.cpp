// A plugin's file, as the registry reads it before any of its code runs.
#include "registry/manifest.hpp"

#include <elf.h>

#include "tensai/abi/plugin.h"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {
namespace {

// Nothing but the two sections that matter, so that most mutations hit one.
std::string bare_library(const std::string& manifest) {
  struct {
    Elf64_Ehdr header;
    Elf64_Shdr names, manifest;
  } tables{};
  const std::string names(TENSAI_MANIFEST_SECTION, sizeof TENSAI_MANIFEST_SECTION);
  tables.header = {.e_ident = ELFMAG, .e_shoff = sizeof tables.header, .e_shnum = 2};
  tables.names = {.sh_name = 1, .sh_offset = sizeof tables, .sh_size = names.size()};
  tables.manifest = {.sh_offset = sizeof tables + names.size(), .sh_size = manifest.size()};
  return std::string(reinterpret_cast<const char*>(&tables), sizeof tables) + names + manifest;
}

}  // namespace

std::vector<std::string> seeds() {
  return {bare_library(R"({"name": "a", "kind": "family", "abi": [1, 0]})"),
          bare_library(R"({"name": "a", "kind": "backend", "rank": 3, "abi": [1, 0],
              "architectures": ["b"], "cpu_features": ["avx2"], "device_files": ["c*"]})")};
}

void exercise(std::string_view input) {
  static const test::TempDir folder;
  test::write_file(folder / "plugin.so", input);
  read_manifest(folder / "plugin.so");
}

}  // namespace tensai::fuzz
