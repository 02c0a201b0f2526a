#include "cli/command.hpp"
#include "cli/output.hpp"

namespace tensai::cli::help_command {
namespace {

std::string overview() {
  std::string page = "usage: tensai-host COMMAND [FLAGS] [ARGUMENTS]\n\n";
  for (const auto& [name, command] : commands()) {
    page += fmt::format("  {:<12}{}\n", name, command.summary);
  }
  return page +
         "\nFlags take one dash or two, and may come before or after the arguments.\n"
         "`tensai-host help COMMAND` lists a command's flags.\n";
}

std::string describe(const Flag& flag) {
  const std::string usage = fmt::format("-{} {}", flag.name, flag.value);
  const std::string fallback =
      flag.fallback.empty() ? "" : fmt::format(" (default: {})", flag.fallback);
  return fmt::format("  {:<21}{}{}\n", usage, flag.help, fallback);
}

std::string describe(const Command& command) {
  std::string page = fmt::format("usage: tensai-host {}", command.name);
  if (!command.flags.empty()) page += " [FLAGS]";
  if (!command.operands.empty()) page += fmt::format(" {}", command.operands);
  page += fmt::format("\n\n{}\n", command.summary);
  for (const FlagList& list : command.flags) {
    page += '\n';
    for (const Flag& flag : list) page += describe(flag);
  }
  return page;
}

void help(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.operands();
  if (names.size() > 1) fail_usage("help takes one command");
  print(names.empty() ? overview() : describe(find_command(names.front())));
}

const bool kAdded = add_command({.name = "help",
                                 .operands = "[COMMAND]",
                                 .summary = "List the commands, or one command's flags.",
                                 .run = help});

}  // namespace
}  // namespace tensai::cli::help_command
