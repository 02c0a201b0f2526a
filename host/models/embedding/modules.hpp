// The steps of a sentence-transformers folder, as its modules.json lists them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tensai {

inline constexpr char kModulesFile[] = "modules.json";

struct ListedModule {
  std::string type;    // without its Python package, as "Dense"
  std::string folder;  // of its files, within the model's
};

// In the order in which they run. None if there is no such list.
std::vector<ListedModule> read_modules(const std::filesystem::path& model);

// The files that the Dense and LogitScore modules need, relative to the model's folder.
std::vector<std::string> module_files(const std::filesystem::path& model);

}  // namespace tensai
