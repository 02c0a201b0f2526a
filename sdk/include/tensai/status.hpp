// Exceptions on either side of the ABI, statuses across it.
#pragma once

#include <string>

#include "tensai/abi/plugin.h"
#include "tensai/error.hpp"

namespace tensai {

template <class Action>
tensai_status guarded(Action&& action) noexcept {
  thread_local std::string message;
  try {
    action();
    return {};
  } catch (const std::exception& error) {
    message = error.what();
    return {1, message.c_str()};
  } catch (...) {
    return {1, "unknown exception"};
  }
}

inline void check(tensai_status status) {
  if (status.failed != 0) throw Error(status.message);
}

}  // namespace tensai
