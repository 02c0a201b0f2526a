#pragma once

#include <string_view>

#include "host/text/jinja/value.hpp"

namespace tensai::jinja {

inline constexpr size_t kMaxJsonDepth = 128;

// Keeps the order of keys, and marks every string and key as from `source`. Throws an Error that
// gives the line and column of malformed JSON. Half a surrogate pair becomes U+FFFD.
Value read_json(std::string_view json, Source source);

}  // namespace tensai::jinja
