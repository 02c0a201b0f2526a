#include "host/server/protocols/keep_alive.hpp"

#include <algorithm>
#include <charconv>

namespace tensai {

KeepAlive keep_alive_of(double seconds) {
  return seconds < 0 ? kForever : std::min(KeepAlive(seconds), kForever);
}

std::optional<KeepAlive> parse_keep_alive(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const bool is_bare = text.find_first_not_of(kDigits) == std::string_view::npos;
  const auto take = [&](size_t count) {
    const std::string_view part = text.substr(0, count);
    text.remove_prefix(part.size());
    return part;
  };
  double seconds = 0;
  do {
    const std::string_view digits = take(text.find_first_not_of(kDigits));
    const std::string_view name = is_bare ? "s" : take(text.find_first_of(kDigits));
    const auto* unit = std::ranges::find(kUnits, name, [](auto& each) { return each.first; });
    double amount = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), amount);
    if (error != std::errc() || end != digits.end() || unit == std::end(kUnits)) return {};
    seconds += amount * unit->second;
  } while (!text.empty());
  return keep_alive_of(is_negative ? -seconds : seconds);
}

}  // namespace tensai
