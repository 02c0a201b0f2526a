#pragma once

#include <memory>
#include <string_view>

#include "host/text/jinja/syntax.hpp"

namespace tensai::jinja {

// `line` follows the progress, so that it tells where an Error arose.
std::unique_ptr<Program> parse(std::string_view source, int& line);

}  // namespace tensai::jinja
