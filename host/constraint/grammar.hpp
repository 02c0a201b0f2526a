#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tensai {

class Rules;

struct SchemaOptions {
  std::string origin = "the schema";  // names it in errors
  // Whether a keyword that can't be enforced is an error. If not, it is left to `find_miss`.
  bool strict = false;
};

// The answers that a reply may give. Immutable, cheap to copy, and the same for any vocabulary.
class Grammar {
 public:
  static Grammar json_object();
  // Fails for a schema that is malformed, past a limit or met by no value.
  static Grammar from_schema(std::string_view json, const SchemaOptions& options = {});

  explicit Grammar(Rules rules);

  const Rules& rules() const { return *rules_; }
  // How a finished answer fails the schema that this was made from. Empty if it meets it.
  std::string find_miss(std::string_view answer) const;

 private:
  std::shared_ptr<const std::string> schema_;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace tensai
