// For this folder's sources only, as json.hpp is.
#pragma once

#include <chrono>
#include <format>

#include "host/server/http/json.hpp"

namespace tensai {

// In RFC 3339, to the microsecond, which is all that Python reads.
inline std::string timestamp(std::chrono::system_clock::time_point time) {
  return std::format("{:%FT%TZ}", std::chrono::floor<std::chrono::microseconds>(time));
}

inline int64_t nanoseconds(double seconds) { return static_cast<int64_t>(seconds * 1e9); }

}  // namespace tensai
