#pragma once

#include <optional>

#include "host/text/jinja/value.hpp"

// Values as text. Strings keep their Source, escaped or not; punctuation and numbers are the
// template's.
namespace tensai::jinja {

// Python's str.
Text to_text(const Value& value);

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;  // all on one line if absent
  Text item_separator{", "};
  Text key_separator{": "};
};

// Python's json.dumps.
Text to_json(const Value& value, const JsonStyle& style = {});

}  // namespace tensai::jinja
