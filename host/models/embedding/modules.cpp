#include "host/models/embedding/modules.hpp"

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/hub/names.hpp"

namespace tensai {

std::vector<ListedModule> read_modules(const std::filesystem::path& model) {
  constexpr size_t kMostModules = 16;
  const std::filesystem::path path = model / kModulesFile;
  if (!is_present(path)) return {};
  const SettingsFile list = SettingsFile::read_json_list(path);
  std::vector<ListedModule> modules;
  while (const auto type = list.string(text(modules.size(), ".type"))) {
    if (modules.size() == kMostModules)
      fail("{} has more than {} modules", path.string(), kMostModules);
    const std::string_view folder = list.string(text(modules.size(), ".path")).value_or("");
    if (!folder.empty() && (!is_confined(folder) || folder.contains(' '))) {
      fail("{}: {:.60?} should be the plain name of a folder within the model's", path.string(),
           folder);
    }
    modules.push_back({std::string(type->substr(type->rfind('.') + 1)), std::string(folder)});
  }
  return modules;
}

std::vector<std::string> module_files(const std::filesystem::path& model) {
  std::vector<std::string> files;
  for (const auto& [type, folder] : read_modules(model)) {
    if (folder.empty() || (type != "Dense" && type != "LogitScore")) continue;
    files.push_back(folder + "/config.json");
    if (type == "Dense") files.push_back(folder + "/model.safetensors");
  }
  return files;
}

}  // namespace tensai
