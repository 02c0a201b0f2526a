#pragma once

#include "host/text/constraint/grammar.hpp"
#include "host/text/constraint/notation.hpp"
#include "host/text/constraint/rules.hpp"
#include "host/text/constraint/schema.hpp"

namespace tensai {

// Adds a rule for values of these types that meet a JSON Schema. Where the schema leaves a choice
// that a writer has no use for, such as the order of required keys, the rule takes one. Errors
// start with `origin`.
Rule compile_schema(Rules& rules, std::string_view json, std::string_view origin,
                    const Notation& notation = kJson, Types types = kAnyType);

}  // namespace tensai
