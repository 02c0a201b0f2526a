// A command is one file in this folder, which calls add_command. Parsing and help are made from
// what it declares.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "cli/arguments.hpp"

namespace tensai::cli {

struct Command {
  std::string_view name;
  std::string_view operands;  // as help shows them; empty if it takes none
  std::string_view summary;
  std::vector<FlagList> flags;
  void (*run)(const Arguments&);
};

// To initialize a constant in the command's file.
bool add_command(Command command);

const std::map<std::string_view, Command>& commands();
// Throws a UsageError if there is none.
const Command& find_command(std::string_view name);

}  // namespace tensai::cli
