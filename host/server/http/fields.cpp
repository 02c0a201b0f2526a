#include "host/server/http/fields.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/server/http/api_error.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

jinja::Value read_request(std::string_view body) {
  try {
    return jinja::read_json(body, jinja::Source::kRequest);
  } catch (const Error& error) {
    refuse({}, "cannot read the request as JSON in UTF-8: {}", error.what());
  }
}

void check_count(const std::string& path, size_t count, size_t most) {
  if (count <= most) return;
  refuse({.param = path}, "{}: expected at most {} items, found {}", path, most, count);
}

}  // namespace

Field Field::parse(std::string_view body) {
  Field root(read_request(body), "");
  root.object();
  return root;
}

Field Field::operator[](std::string_view key) const {
  // Every field below has a copy of the path, so a long key is shortened.
  return {*this ? object()[key] : jinja::Value(),
          fmt::format("{}{}{:.100}", path_, path_.empty() ? "" : ".", key)};
}

std::vector<Field> Field::items(size_t most) const {
  if (!*this) return {};
  if (!value_.is_list()) reject("a list");
  const jinja::Items& values = value_.list().items();
  check_count(path_, values.size(), most);
  std::vector<Field> fields;
  for (const jinja::Value& item : values) {
    fields.push_back({item, fmt::format("{}[{}]", path_, fields.size())});
  }
  return fields;
}

std::vector<Field> Field::one_or_more(size_t most) const {
  return *this && !value_.is_list() ? std::vector{*this} : items(most);
}

std::vector<std::string> Field::keys(size_t most) const {
  std::vector<std::string> names;
  // PHP and Lua write an empty object as an empty list.
  if (!*this || (value_.is_list() && !value_.truthy())) return names;
  check_count(path_, object().size(), most);
  for (const auto& [key, value] : object()) names.emplace_back(key.text().view());
  return names;
}

bool Field::flag(bool fallback) const {
  if (*this && !value_.is_bool()) reject("true or false");
  return *this ? value_.truthy() : fallback;
}

int64_t Field::integer(int64_t least, int64_t most) const {
  std::optional<int64_t> whole;
  if (value_.kind() == jinja::Value::Kind::kInteger) {
    whole = value_.integer();
  } else if (value_.is_number() && !value_.is_bool()) {
    // Clients in languages with one type of number may write 100.0.
    const double real = value_.number();
    if (real == std::floor(real) && std::abs(real) < 0x1p53) whole = static_cast<int64_t>(real);
  }
  if (!whole || *whole < least || *whole > most) {
    reject(fmt::format("a whole number from {} to {}", least, most));
  }
  return *whole;
}

float Field::number() const {
  if (!value_.is_number() || value_.is_bool()) reject("a number");
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value_.number(), -kLargest, kLargest));
}

std::string Field::text() const {
  if (!value_.is_text()) reject("a string");
  return std::string(value_.text().view());
}

std::vector<Token> Field::tokens() const {
  if (!value_.is_list()) reject("a string or a list of token ids");
  std::vector<Token> ids;
  for (const Field& item : items(SIZE_MAX)) {
    ids.push_back(static_cast<Token>(item.integer(0, std::numeric_limits<Token>::max())));
  }
  return ids;
}

std::string Field::json() const {
  object();
  return std::string(jinja::to_json(value_).view());
}

void Field::reject(std::string_view expected) const {
  constexpr size_t kLongestQuote = 40;
  const bool quotable = value_.is_number() || value_.is_none() ||
                        (value_.is_text() && value_.text().size() <= kLongestQuote);
  const std::string found = value_.is_undefined() ? "nothing"
                            : quotable            ? std::string(jinja::to_json(value_).view())
                                                  : value_.describe();
  refuse({.param = path_}, "{}: expected {}, found {}", path_.empty() ? "the body" : path_,
         expected, found);
}

const jinja::Dict& Field::object() const {
  if (!value_.is_dict()) reject("an object");
  return value_.dict();
}

}  // namespace tensai
