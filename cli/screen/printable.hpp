#pragma once

#include <string>
#include <string_view>

namespace tensai::cli {

// Text that cannot steer a terminal: each control character but \n and \t is spelled, as in \x1B.
std::string printable(std::string_view text);

// The same for a model's reply, where a \r is taken for half a line end and left out.
std::string printable_reply(std::string text);

}  // namespace tensai::cli
