#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/jinja/operators.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/strings.hpp"
#include "host/text/jinja/unicode.hpp"

namespace tensai::jinja {
namespace {

Value or_default(const Value& value, const Arguments& arguments) {
  const auto [fallback, boolean] = arguments.bind({{"default_value", Text()}, {"boolean", false}});
  return value.is_undefined() || (boolean.truthy() && !value.truthy()) ? fallback : value;
}

Value stringify(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return to_text(value);
}

template <Case Target>
Value recase(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return change_case(to_text(value), Target);
}

Value trim(const Value& value, const Arguments& arguments) {
  return strip(to_text(value), arguments.bind({{"chars", nullptr}})[0], Ends::kBoth);
}

Value replace_text(const Value& value, const Arguments& arguments) {
  const auto [old_text, new_text, count] = arguments.bind({{"old"}, {"new"}, {"count", nullptr}});
  return replace(to_text(value), to_text(old_text), to_text(new_text),
                 count.is_none() ? -1 : count.integer());
}

// An indentation is given as a string, or as a number of spaces.
Text indentation(const Value& width) {
  return width.is_text() ? width.text() : find_operator("*")(Text(" "), width).text();
}

Value indent(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] =
      arguments.bind({{"width", 4}, {"first", false}, {"blank", false}});
  const Text margin = indentation(width);
  const Text newline("\n");
  std::vector<Value> lines = split_lines(Text(value.text()) += newline);
  for (size_t i = 0; i < lines.size(); ++i) {
    const bool wanted = i == 0 ? first.truthy() : blank.truthy() || lines[i].truthy();
    if (wanted) lines[i] = add(margin, lines[i]);
  }
  return join(lines, newline);
}

Value tojson(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, width, separators, sort_keys] = arguments.bind({{"ensure_ascii", false},
                                                                            {"indent", nullptr},
                                                                            {"separators", nullptr},
                                                                            {"sort_keys", false}});
  JsonStyle style{.ensure_ascii = ensure_ascii.truthy(), .sort_keys = sort_keys.truthy()};
  if (!width.is_none()) {
    style.indent = indentation(width);
    style.item_separator = Text(",");
  }
  if (!separators.is_none()) {
    style.item_separator = item(separators, 0).text();
    style.key_separator = item(separators, 1).text();
  }
  return to_json(value, style);
}

Value from_json(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return read_json(value.text().view(), value.text().source());
}

template <class Number>
std::optional<Number> parse(const Text& text, auto... base) {
  Sandbox::scan(text.size());
  std::string_view digits = strip(text, nullptr, Ends::kBoth).view();
  if (digits.starts_with('+')) digits.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return number;
}

std::optional<double> as_float(const Value& value) {
  if (value.is_text()) return parse<double>(value.text());
  if (value.is_number() || value.is_undefined()) return value.number();
  return std::nullopt;
}

Value to_float(const Value& value, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", 0.0}});
  const std::optional<double> number = as_float(value);
  return number ? *number : fallback;
}

Value to_integer(const Value& value, const Arguments& arguments) {
  const auto [fallback, given_base] = arguments.bind({{"default", 0}, {"base", 10}});
  const auto base = static_cast<int>(std::clamp<int64_t>(given_base.integer(), 2, 36));
  if (value.is_integer()) return value.integer();
  if (value.as<LargeInteger>() != nullptr) return value;
  if (value.is_text()) {
    const char* prefix = base == 16 ? "0x" : base == 8 ? "0o" : base == 2 ? "0b" : nullptr;
    const bool has_prefix = prefix != nullptr && value.text().view().starts_with(prefix);
    if (const auto integer = parse<int64_t>(value.text().from(has_prefix ? 2 : 0), base)) {
      return *integer;
    }
  }
  const std::optional<double> number = as_float(value);
  if (!number || std::isnan(*number)) return fallback;
  if (std::abs(*number) >= 0x1p63) fail("{} does not fit in a 64-bit integer", *number);
  return static_cast<int64_t>(*number);
}

Value count_words(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Text text = to_text(value);
  Sandbox::scan(text.size());
  size_t words = 0;
  bool was_in_word = false;
  for (Character next; next.end < text.size();) {
    next = character_at(text.view(), next.end);
    const bool is_in_word = is_word_character(next.code);
    if (!std::exchange(was_in_word, is_in_word) && is_in_word) ++words;
  }
  return words;
}

Value truncate(const Value& value, const Arguments& arguments) {
  const auto [length, cuts_words, end, leeway] =
      arguments.bind({{"length", 255}, {"killwords", false}, {"end", Text("...")}, {"leeway", 5}});
  const auto size = [](const Value& text) {
    Sandbox::scan(text.text().size());
    return static_cast<int64_t>(count_characters(text.text().view()));
  };
  if (length.integer() < size(end) || leeway.integer() < 0) fail("cannot truncate to that length");
  if (size(value) - leeway.integer() <= length.integer()) return value;
  Text kept = slice(value, nullptr, length.integer() - size(end), nullptr).text();
  if (!cuts_words.truthy()) kept = split_from_end(kept, Text(" "), 1).front().text();
  return kept += end.text();
}

Value absolute(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return std::signbit(value.number()) ? negate(value) : add(value, 0);
}

constexpr Builtin kFilters[] = {
    {"tojson", tojson},
    {"trim", trim},
    {"string", stringify},
    {"default", or_default},
    {"d", or_default},
    // Prompts are not HTML, so nothing is ever escaped, and a safe string is like any other.
    {"safe", stringify},
    {"upper", recase<Case::kUpper>},
    {"lower", recase<Case::kLower>},
    {"capitalize", recase<Case::kCapitalized>},
    {"title", recase<Case::kTitleAfterSpace>},
    {"replace", replace_text},
    {"indent", indent},
    {"truncate", truncate},
    {"wordcount", count_words},
    {"from_json", from_json},
    {"int", to_integer},
    {"float", to_float},
    {"abs", absolute},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Nesting nesting;
  Builtin::Function filter = find_builtin(kFilters, name);
  if (filter == nullptr) filter = find_builtin(collection_filters(), name);
  if (filter == nullptr) fail("the filter '{}' is not supported", name);
  return filter(value, arguments);
}

}  // namespace tensai::jinja
