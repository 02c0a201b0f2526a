#pragma once

#include <fmt/core.h>

#include "tensai/error.hpp"

namespace tensai {

// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tensai
