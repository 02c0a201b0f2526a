#include "cli/arguments.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <utility>

namespace tensai::cli {

template <class Number>
Number parse_number(const Flag& flag, std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  if (error == std::errc::result_out_of_range)
    fail_usage("-{} {} is out of range", flag.name, text);
  const char* kind = std::is_floating_point_v<Number> ? "a number"
                     : std::is_signed_v<Number>       ? "a whole number"
                                                      : "a whole number from 0 up";
  fail_usage("-{} takes {}, not '{}'", flag.name, kind, text);
}

template int parse_number(const Flag&, std::string_view);
template uint64_t parse_number(const Flag&, std::string_view);
template float parse_number(const Flag&, std::string_view);

std::span<const std::string> Arguments::all(const Flag& flag) const {
  const auto found = values_.find(flag.name);
  return found == values_.end() ? std::span<const std::string>() : found->second;
}

std::string Arguments::text(const Flag& flag) const {
  if (has(flag)) return all(flag).back();
  const char* value = flag.variable != nullptr ? std::getenv(flag.variable) : nullptr;
  if (value != nullptr && *value != '\0') return value;
  if (flag.fallback.empty()) fail_usage("-{} {} is required", flag.name, flag.value);
  return std::string(flag.fallback);
}

std::string Arguments::only(const Flag& flag) const {
  if (std::ranges::count(all(flag), text(flag)) != std::ssize(all(flag))) {
    fail_usage("-{} is given more than once, and only one can be used", flag.name);
  }
  return text(flag);
}

std::vector<std::string> Arguments::list(const Flag& flag) const {
  std::string joined = text(flag);
  std::ranges::replace(joined, ',', ' ');
  std::istringstream words(joined);
  std::vector<std::string> items;
  for (std::string item; words >> item;) items.push_back(item);
  if (items.empty()) fail_usage("-{} needs a value", flag.name);
  return items;
}

size_t Arguments::count(const Flag& flag, size_t least, size_t most) const {
  const auto value = parse_number<int64_t>(flag, text(flag));
  if (std::cmp_less(value, least) || std::cmp_greater(value, most)) {
    fail_usage("-{} is {}, but must be from {} to {}", flag.name, value, least, most);
  }
  return value;
}

size_t Arguments::bytes(const Flag& flag) const {
  const std::string size = text(flag);
  double amount = 0;
  std::string unit = std::from_chars(size.data(), size.data() + size.size(), amount).ptr;
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
    if (matches && amount >= 1 && amount < 0x1p60) return static_cast<size_t>(amount);
    amount *= 1024;
  }
  fail_usage("-{} takes a size such as 512M or 1.5G, not '{}'", flag.name, size);
}

void Arguments::allow_one_of(std::initializer_list<Flag> flags) const {
  const Flag* given = nullptr;
  for (const Flag& flag : flags) {
    if (!has(flag)) continue;
    if (given != nullptr) fail_usage("-{} and -{} exclude each other", given->name, flag.name);
    given = &flag;
  }
}

}  // namespace tensai::cli
