#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/core/support/token.hpp"
#include "host/text/jinja/value.hpp"

namespace tensai {

// A value of a request's JSON, and the path to it. A typed call fails for another type, naming the
// path. Null counts as absent.
class Field {
 public:
  // Fails unless it is a JSON object.
  static Field parse(std::string_view body);

  // Whether it is given.
  explicit operator bool() const { return !value_.is_undefined() && !value_.is_none(); }
  const jinja::Value& value() const { return value_; }
  const std::string& path() const { return path_; }

  // Absent if this is.
  Field operator[](std::string_view key) const;
  std::vector<Field> items(size_t most) const;
  // As `items`, but any other value stands for a list of itself.
  std::vector<Field> one_or_more(size_t most) const;
  std::vector<std::string> keys(size_t most) const;

  bool flag(bool fallback = false) const;
  int64_t integer(int64_t least, int64_t most) const;
  float number() const;
  std::string text() const;
  std::string text_or(std::string_view fallback) const {
    return *this ? text() : std::string(fallback);
  }
  std::vector<Token> tokens() const;
  // Of an object, with its keys in their order.
  std::string json() const;

  [[noreturn]] void reject(std::string_view expected) const;

 private:
  Field(jinja::Value value, std::string path) : value_(std::move(value)), path_(std::move(path)) {}

  const jinja::Dict& object() const;

  jinja::Value value_;
  std::string path_;
};

}  // namespace tensai
