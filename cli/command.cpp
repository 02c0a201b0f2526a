#include "cli/command.hpp"

#include "cli/suggestions.hpp"

namespace tensai::cli {
namespace {

std::map<std::string_view, Command>& table() {
  static std::map<std::string_view, Command> commands;
  return commands;
}

}  // namespace

bool add_command(Command command) {
  const std::string_view name = command.name;
  return table().emplace(name, std::move(command)).second;
}

const std::map<std::string_view, Command>& commands() { return table(); }

const Command& find_command(std::string_view name) {
  const auto found = table().find(name);
  if (found == table().end()) fail_usage("there is no command '{}'{}", name, suggest_command(name));
  return found->second;
}

}  // namespace tensai::cli
