#include "host/core/checkpoint/settings.hpp"

#include <array>
#include <cmath>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<Setting>> kTypeNames = {
    "true or false", "an integer",        "a real number",
    "a string",      "a list of numbers", "a list of strings"};

}  // namespace

void SettingsFile::add(std::string_view key, Setting value) {
  if (!values_.emplace(key, std::move(value)).second) {
    fail("{}: the key {} appears twice", path_.string(), key);
  }
}

const Setting* SettingsFile::find(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : &found->second;
}

template <class Value>
const Value* SettingsFile::find_as(std::string_view key) const {
  const Setting* setting = find(key);
  if (setting != nullptr && !std::holds_alternative<Value>(*setting)) {
    fail("{}: {} should be {}, but is {}", path_.string(), key,
         kTypeNames[Setting(Value{}).index()], kTypeNames[setting->index()]);
  }
  return std::get_if<Value>(setting);
}

template <class Value>
std::optional<Value> SettingsFile::scalar(std::string_view key) const {
  if (const auto* value = find_as<Value>(key)) return *value;
  return std::nullopt;
}

template <class Item>
std::span<const Item> SettingsFile::list(std::string_view key) const {
  if (const auto* items = find_as<std::vector<Item>>(key)) return *items;
  return {};
}

std::optional<bool> SettingsFile::flag(std::string_view key) const { return scalar<bool>(key); }

std::optional<int64_t> SettingsFile::integer(std::string_view key) const {
  // Python writes 20.0 for a 20 that has been a float.
  const auto* real = std::get_if<double>(find(key));
  if (real != nullptr && *real == std::floor(*real) && std::fabs(*real) < 0x1p53) {
    return static_cast<int64_t>(*real);
  }
  return scalar<int64_t>(key);
}

std::optional<double> SettingsFile::number(std::string_view key) const {
  if (const auto* whole = std::get_if<int64_t>(find(key))) return static_cast<double>(*whole);
  // JSON has no such numbers, so the reader keeps Python's words for them.
  if (const auto* word = std::get_if<std::string_view>(find(key))) {
    if (*word == "NaN") return NAN;
    if (*word == "Infinity" || *word == "-Infinity")
      return word->starts_with('-') ? -HUGE_VAL : HUGE_VAL;
  }
  return scalar<double>(key);
}

std::optional<std::string_view> SettingsFile::string(std::string_view key) const {
  return scalar<std::string_view>(key);
}

std::span<const double> SettingsFile::numbers(std::string_view key) const {
  return list<double>(key);
}

std::span<const std::string_view> SettingsFile::strings(std::string_view key) const {
  return list<std::string_view>(key);
}

}  // namespace tensai
