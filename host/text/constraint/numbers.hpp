#pragma once

#include <optional>
#include <string>

#include "host/text/constraint/rules.hpp"

namespace tensai {

struct NumberBound {
  std::string decimal;  // without an exponent, such as -12.5
  bool exclusive = false;
};

struct NumberRange {
  bool integer = false;
  std::optional<NumberBound> lower;
  std::optional<NumberBound> upper;
};

// The JSON numbers in a range. Their digits are limited, so that a model can't go on for ever and
// a reader's rounding can't cross a bound.
Rule number_rule(Rules& rules, const NumberRange& range);

}  // namespace tensai
