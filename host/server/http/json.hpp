// For this folder's sources only: the JSON library is slow to compile.
#pragma once

#include <nlohmann/json.hpp>

namespace tensai {

using Json = nlohmann::ordered_json;

// On one line. Bytes that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tensai
