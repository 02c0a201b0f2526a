#pragma once

#include <string_view>

namespace tensai {

// In markup, it stands for a word of the model's choice, such as a call's id.
inline constexpr char kAnyWord = '\2';

// How values are spelled. The defaults are JSON's, and the strings are read as by Rules::markup.
struct Notation {
  std::string_view quote = "\"";
  std::string_view terminator;  // which no string can hold
  bool escapes = true;          // or else strings are raw text

  std::string_view object_open = "{";
  std::string_view object_close = "}";
  std::string_view key_open = "\"";
  std::string_view key_close = "\":";
  std::string_view member_close;
  std::string_view comma = ",";
  bool bare_keys = false;    // without escapes, and only words where the schema leaves them open
  bool sorted_keys = false;  // or else in the schema's order
  bool spaces = true;        // whether some white space may stand between the parts

  // Where they differ from this notation: that of members' values, and of whole arrays and objects.
  const Notation* members = nullptr;
  const Notation* containers = nullptr;
};

inline constexpr Notation kJson;

}  // namespace tensai
