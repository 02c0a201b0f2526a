#pragma once

#include <string>

#include "tensai/error.hpp"

namespace tensai::test {

// The message of the Error that `action` throws, to match with HasSubstr.
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace tensai::test
