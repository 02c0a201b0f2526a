// The JSON that the conventions share.
#pragma once

#include "host/constraint/schema.hpp"
#include "host/tools/convention.hpp"

namespace tensai {

// Finds the end of one JSON value as it arrives. It checks no more than that.
class ValueScanner {
 public:
  // Moves the value's next bytes to `json`, escaping raw line ends in strings, and says whether it
  // has ended. A tag outside a string ends it too.
  bool scan(Input& input, std::string& json);

 private:
  size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

// The arguments of a call that has begun, where they stand alone after its header.
class ArgumentsReader : public CallReader {
 public:
  Progress read(Input& input, Events& events) override;

 private:
  ValueScanner scanner_;
  bool has_text_ = false;
};

// The text as JSON if it is a value of these types, in JSON's spelling or as Python's True, False
// or None. Otherwise a string that holds it.
std::string typed_json(std::string_view text, Types types);

// Readers of {"name": ..., "arguments": ...}, in either order and also with "parameters".
std::unique_ptr<CallReader> marked_json_call();
// For where no marker says that it is a call: it must name one of these tools and have arguments.
std::unique_ptr<CallReader> unmarked_json_call(const Declarations& tools);

Rule json_call_rule(Rules& rules, std::string_view name, Rule arguments,
                    std::string_view arguments_key);

}  // namespace tensai
