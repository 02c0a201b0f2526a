#pragma once

#include <cstdint>
#include <filesystem>
#include <forward_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tensai {

// Lists of booleans and integers are lists of numbers. Views live as long as their checkpoint.
using Setting = std::variant<bool, int64_t, double, std::string_view, std::vector<double>,
                             std::vector<std::string_view>>;

// The settings of one file. A typed call gives nothing for an absent key, and fails, naming the
// file and the key, for a value of another type.
class SettingsFile {
 public:
  using Values = std::map<std::string, Setting, std::less<>>;

  SettingsFile() = default;
  explicit SettingsFile(std::filesystem::path path) : path_(std::move(path)) {}
  SettingsFile(SettingsFile&&) = default;
  SettingsFile& operator=(SettingsFile&&) = default;

  // Nested objects become dotted keys, as do the items of a list that is not all numbers or all
  // strings (`chat_template.0.name`). Nulls are left out. A missing file has no settings.
  static SettingsFile read_json(const std::filesystem::path& path);

  // The same for a file that holds a list, whose keys then start with an item's number.
  static SettingsFile read_json_list(const std::filesystem::path& path);

  // Fails for a key that is there already.
  void add(std::string_view key, Setting value);
  // A copy that lives as long as this object.
  std::string_view keep(std::string text) { return strings_.emplace_front(std::move(text)); }

  const std::filesystem::path& path() const { return path_; }
  const Values& values() const { return values_; }
  const Setting* find(std::string_view key) const;

  std::optional<bool> flag(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<std::string_view> string(std::string_view key) const;
  std::span<const double> numbers(std::string_view key) const;
  std::span<const std::string_view> strings(std::string_view key) const;

 private:
  template <class Value>
  const Value* find_as(std::string_view key) const;
  template <class Value>
  std::optional<Value> scalar(std::string_view key) const;
  template <class Item>
  std::span<const Item> list(std::string_view key) const;

  std::filesystem::path path_;
  Values values_;
  std::forward_list<std::string> strings_;
};

}  // namespace tensai
