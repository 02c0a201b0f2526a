// What each folder of tests/fuzz defines for one reader of untrusted input.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensai/error.hpp"

namespace tensai::fuzz {

// Inputs that the reader accepts.
std::vector<std::string> seeds();

// Reads the input and uses the result as the program would. A refusal is an Error. Any other
// exception, such as that of require(), is a fault.
void exercise(std::string_view input);

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

inline void exercise_or_refuse(std::string_view input) {
  try {
    exercise(input);
  } catch (const Error& refusal) {
    require(*refusal.what() != 0, "a refusal has a message");
  }
}

}  // namespace tensai::fuzz
