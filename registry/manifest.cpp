#include "registry/manifest.hpp"

#include <elf.h>
#include <glob.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tensai/abi/plugin.h"
#include "tensai/error.hpp"

namespace tensai {
namespace {

class ElfFile {
 public:
  explicit ElfFile(const std::filesystem::path& path) : file_(path, std::ios::binary) {
    if (!file_) throw Error(text("cannot be read: ", std::strerror(errno)));
  }

  // Up to the first zero byte.
  std::string section_text(std::string_view name) {
    const auto header = read<Elf64_Ehdr>(0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) reject();
    const auto section = [&](size_t index) {
      return read<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    const std::string names = contents(section(header.e_shstrndx));
    for (size_t index = 0; index < header.e_shnum; ++index) {
      const Elf64_Shdr candidate = section(index);
      if (candidate.sh_name < names.size() && name == &names[candidate.sh_name]) {
        const std::string bytes = contents(candidate);
        return bytes.substr(0, bytes.find('\0'));
      }
    }
    throw Error("has no manifest: build it with tensai_add_plugin()");
  }

 private:
  [[noreturn]] static void reject() { throw Error("is not a 64-bit shared library, or is cut"); }

  void read(size_t offset, void* out, size_t size) {
    file_.seekg(static_cast<std::streamoff>(offset));
    if (!file_.read(static_cast<char*>(out), static_cast<std::streamsize>(size))) reject();
  }

  template <class Record>
  Record read(size_t offset) {
    Record record;
    read(offset, &record, sizeof record);
    return record;
  }

  std::string contents(const Elf64_Shdr& section) {
    constexpr size_t kLargest = 1 << 20;
    if (section.sh_size > kLargest) reject();
    std::string bytes(section.sh_size, '\0');
    read(section.sh_offset, bytes.data(), bytes.size());
    return bytes;
  }

  std::ifstream file_;
};

}  // namespace

bool has_device_files(const Manifest& manifest) {
  return manifest.device_files.empty() ||
         std::ranges::any_of(manifest.device_files, [](const std::string& pattern) {
           glob_t found{};
           const int status = glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
           globfree(&found);
           return status == 0;
         });
}

Manifest read_manifest(const std::filesystem::path& library) {
  const std::string source = ElfFile(library).section_text(TENSAI_MANIFEST_SECTION);
  try {
    const auto json = nlohmann::json::parse(source);
    return {.name = json.at("name"),
            .kind = json.at("kind"),
            .rank = json.value("rank", 0),
            .abi_major = json.at("abi").at(0),
            .abi_minor = json.at("abi").at(1),
            .architectures = json.value("architectures", std::vector<std::string>{}),
            .cpu_features = json.value("cpu_features", std::vector<std::string>{}),
            .device_files = json.value("device_files", std::vector<std::string>{})};
  } catch (const nlohmann::json::exception& error) {
    throw Error(text("has a broken manifest: ", error.what()));
  }
}

}  // namespace tensai
