#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tensai {

// What a plugin says of itself.
struct Manifest {
  std::string name;
  std::string kind;  // "family" or "backend"
  int rank = 0;
  int abi_major = 0;
  int abi_minor = 0;
  std::vector<std::string> architectures;
  std::vector<std::string> cpu_features;
  std::vector<std::string> device_files;  // globs
};

// Whether a backend may find hardware: it names no device files, or one of them exists.
bool has_device_files(const Manifest& manifest);

// Reads it from the library's file, running none of its code. The Error says what the file lacks.
Manifest read_manifest(const std::filesystem::path& library);

}  // namespace tensai
