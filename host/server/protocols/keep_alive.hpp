#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace tensai {

// How long a model stays loaded after its last request.
using KeepAlive = std::chrono::duration<double>;
inline constexpr KeepAlive kForever = std::chrono::years(100);

// A negative time is for ever.
KeepAlive keep_alive_of(double seconds);
// Seconds, or a time with units as Go writes it, such as 1h30m. Nothing for any other text.
std::optional<KeepAlive> parse_keep_alive(std::string_view text);

}  // namespace tensai
