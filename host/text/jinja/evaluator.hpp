#pragma once

#include "host/text/jinja/syntax.hpp"

namespace tensai::jinja {

// Runs a program, inside a Sandbox, and gives what it prints. `line` follows the progress, so that
// it tells where an Error arose.
Text run(const Program& program, Dict variables, int& line);

}  // namespace tensai::jinja
