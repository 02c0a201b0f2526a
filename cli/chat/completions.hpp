// What Tab offers after a command. Each gives whole operands, among them all that have that start.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensai::cli {

using Completions = std::vector<std::string>;

Completions complete_path(std::string_view start);
Completions complete_chat(std::string_view start);
Completions complete_model(std::string_view start);

}  // namespace tensai::cli
