#pragma once

#include <exception>
#include <string_view>

namespace tensai {

// The message of one of nlohmann's exceptions, without its error code, and without its quotation,
// which can be long or not UTF-8.
inline std::string_view json_problem(const std::exception& error) {
  std::string_view message = error.what();
  message.remove_prefix(message.find("] ") + 2);
  return message.substr(0, message.find("; last read"));
}

}  // namespace tensai
