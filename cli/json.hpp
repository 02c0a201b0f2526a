#pragma once

#include <fmt/core.h>

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tensai::cli {

// A value as one line of JSON. It spares each command the JSON library's header, which is slow to
// compile.
class Json {
 public:
  using Fields = std::vector<std::pair<std::string_view, Json>>;

  Json() = default;  // null
  Json(std::integral auto value) : text_(fmt::format("{}", value)) {}
  Json(double value);
  // Bytes that are not UTF-8 become U+FFFD.
  Json(const std::string& value);
  template <class Item>
  Json(const std::vector<Item>& items) : text_("[") {
    for (const Item& item : items) append(Json(item).text_);
    text_ += ']';
  }
  static Json object(const Fields& fields);

  const std::string& text() const { return text_; }

 private:
  void append(std::string_view member);

  std::string text_ = "null";
};

}  // namespace tensai::cli
