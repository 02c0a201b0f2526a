#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tensai {

class Rules;

struct SchemaOptions {
  std::string origin = "the schema";  // names it in errors
  // Whether an answer that misses the schema must not be delivered.
  bool strict = false;
};

// How a finished answer fails a JSON Schema, of which a grammar may enforce only a part. Empty if
// it meets it.
std::string find_miss(std::string_view answer, std::string_view schema);

// The answers that a reply may give. Immutable, cheap to copy, and the same for any vocabulary.
class Grammar {
 public:
  static Grammar json_object();
  // Fails for a schema that is malformed, past a limit or met by no value.
  static Grammar from_schema(std::string_view json, const SchemaOptions& options = {});

  // In llama.cpp's notation. Fails for one that is malformed, left-recursive or past a limit.
  static Grammar from_gbnf(std::string_view source);

  explicit Grammar(Rules rules);

  const Rules& rules() const { return *rules_; }
  // Against the schema that this was made from, if any.
  std::string find_miss(std::string_view answer) const {
    return schema_ ? tensai::find_miss(answer, *schema_) : "";
  }
  bool is_strict() const { return is_strict_; }

 private:
  bool is_strict_ = false;
  std::shared_ptr<const std::string> schema_;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace tensai
