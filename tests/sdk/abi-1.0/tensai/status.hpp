// Exceptions on either side of the ABI, statuses across it.
#pragma once

#include <string>

#include "tensai/abi/plugin.h"
#include "tensai/error.hpp"

namespace tensai {

namespace detail {

inline tensai_status failure(int32_t kind, const char* what) {
  thread_local std::string message;
  message = what;
  return {kind, message.c_str()};
}

}  // namespace detail

template <class Action>
tensai_status guarded(Action&& action) noexcept {
  try {
    action();
    return {};
  } catch (const DeviceLost& error) {
    return detail::failure(TENSAI_DEVICE_LOST, error.what());
  } catch (const std::exception& error) {
    return detail::failure(TENSAI_FAILED, error.what());
  } catch (...) {
    return {TENSAI_FAILED, "unknown exception"};
  }
}

inline void check(tensai_status status) {
  if (status.failed == TENSAI_DEVICE_LOST) throw DeviceLost(status.message);
  if (status.failed != 0) throw Error(status.message);
}

}  // namespace tensai
