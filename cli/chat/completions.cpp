#include "cli/chat/completions.hpp"

#include "cli/chat/chat_files.hpp"
#include "host/models/catalog/local_models.hpp"

namespace tensai::cli {

Completions complete_path(std::string_view start) {
  const std::string folder(start.substr(0, start.rfind('/') + 1));
  const bool shows_hidden = start.substr(folder.size()).starts_with('.');
  Completions paths;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(typed_path(folder + '.'), ignored)) {
    const std::string name = entry.path().filename();
    if (shows_hidden || !name.starts_with('.'))
      paths.push_back(folder + name + (entry.is_directory(ignored) ? "/" : ""));
  }
  return paths;
}

Completions complete_chat(std::string_view start) {
  Completions found = start.contains('/') ? Completions() : saved_chat_names();
  for (std::string& path : complete_path(start)) {
    if (path.ends_with(".json") || (path.ends_with('/') && !start.empty()))
      found.push_back(std::move(path));
  }
  return found;
}

Completions complete_model(std::string_view start) {
  Completions found = start.contains('/') ? complete_path(start) : Completions();
  for (LocalModel& model : local_models(HubOptions::from_environment())) {
    // A name may leave out its organization.
    if (!start.empty()) found.push_back(model.name.substr(model.name.rfind('/') + 1));
    found.push_back(std::move(model.name));
  }
  return found;
}

}  // namespace tensai::cli
