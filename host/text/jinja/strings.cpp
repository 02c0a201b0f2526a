#include "host/text/jinja/strings.hpp"

#include <algorithm>

#include <charconv>
#include <cstring>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/arguments.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/unicode.hpp"

namespace tensai::jinja {
namespace {

void add(std::vector<Value>& parts, Text part) {
  check_item_count(parts.size() + 1);
  parts.emplace_back(std::move(part));
}

std::vector<Value> split_at_space(const Text& text, int64_t limit) {
  const std::string_view bytes = text.view();
  Sandbox::step(bytes.size());
  std::vector<Value> parts;
  for (size_t begin = skip_space(bytes, 0); begin < bytes.size();) {
    size_t end = std::ssize(parts) == limit ? bytes.size() : begin;
    while (end < bytes.size()) {
      const Character character = character_at(bytes, end);
      if (is_space(character.code)) break;
      end = character.end;
    }
    add(parts, text.between(begin, end));
    begin = skip_space(bytes, end);
  }
  return parts;
}

// An empty separator is found around every character, as str.replace has it.
std::vector<Value> split_at(const Text& text, std::string_view separator, int64_t limit) {
  const std::string_view bytes = text.view();
  std::vector<Value> parts;
  size_t begin = 0;
  while (std::ssize(parts) != limit) {
    size_t end = find(bytes, separator, begin);
    if (separator.empty() && !parts.empty()) {
      end = begin < bytes.size() ? character_at(bytes, begin).end : std::string_view::npos;
    }
    if (end == std::string_view::npos) break;
    add(parts, text.between(begin, end));
    begin = end + separator.size();
  }
  add(parts, text.from(begin));
  return parts;
}

bool ends_line(int32_t code) {
  return std::u32string_view(U"\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029").contains(code);
}

bool wants_upper(Case target, std::string_view text, size_t offset) {
  if (target == Case::kUpper || target == Case::kLower) return target == Case::kUpper;
  if (offset == 0) return true;
  if (target == Case::kCapitalized) return false;
  const int32_t previous = character_before(text, offset).code;
  if (target == Case::kTitleAfterUncased) return !has_case(previous);
  return is_space(previous) || std::u32string_view(U"-({[<").contains(previous);
}

const Value& format_field(std::string_view field, const Arguments& arguments, size_t& next_index) {
  if (field.empty()) return arguments.at(next_index++);
  size_t index = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), index);
  if (error == std::errc() && end == field.end()) return arguments.at(index);
  const Value* named = arguments.keywords.find(field);
  if (named == nullptr) fail("format field '{}' is neither a position nor an argument", field);
  return *named;
}

}  // namespace

size_t find(std::string_view text, std::string_view needle, size_t begin) {
  // Unlike string_view::find, memmem is linear in the worst case.
  const auto* found = static_cast<const char*>(
      memmem(text.data() + begin, text.size() - begin, needle.data(), needle.size()));
  const size_t offset = found == nullptr ? std::string_view::npos : found - text.data();
  Sandbox::scan(std::min(offset, text.size()) - begin + needle.size());
  return offset;
}

std::vector<Value> characters(const Text& text) {
  std::vector<Value> parts;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end = character_at(text.view(), begin).end;
    add(parts, text.between(begin, end));
  }
  return parts;
}

Text strip(const Text& text, const Value& set, Ends ends) {
  const std::string_view bytes = text.view();
  const auto unwanted = [&](Character character) {
    Sandbox::step();
    if (set.is_none()) return is_space(character.code);
    const auto spelling = bytes.substr(character.begin, character.end - character.begin);
    return find(set.text().view(), spelling) != std::string_view::npos;
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (ends != Ends::kBack && begin < end) {
    const Character character = character_at(bytes, begin);
    if (!unwanted(character)) break;
    begin = character.end;
  }
  while (ends != Ends::kFront && begin < end) {
    const Character character = character_before(bytes, end);
    if (!unwanted(character)) break;
    end = character.begin;
  }
  return text.between(begin, end);
}

std::vector<Value> split(const Text& text, const Value& separator, int64_t limit) {
  if (separator.is_none()) return split_at_space(text, limit);
  if (separator.text().empty()) fail("cannot split at an empty separator");
  return split_at(text, separator.text().view(), limit);
}

std::vector<Value> split_from_end(const Text& text, const Value& separator, int64_t limit) {
  const auto reversed = [](const Text& forwards) {
    std::vector<Value> parts = characters(forwards);
    std::ranges::reverse(parts);
    return join(parts, Text());
  };
  std::vector<Value> parts =
      split(reversed(text), separator.is_none() ? separator : reversed(separator.text()), limit);
  std::ranges::reverse(parts);
  for (Value& part : parts) part = reversed(part.text());
  return parts;
}

std::vector<Value> split_lines(const Text& text) {
  const std::string_view bytes = text.view();
  Sandbox::step(bytes.size());
  std::vector<Value> lines;
  size_t begin = 0;
  for (size_t offset = 0; offset < bytes.size();) {
    const Character character = character_at(bytes, offset);
    offset = character.end;
    if (!ends_line(character.code)) continue;
    add(lines, text.between(begin, character.begin));
    if (bytes.substr(character.begin).starts_with("\r\n")) ++offset;
    begin = offset;
  }
  if (begin < bytes.size()) add(lines, text.from(begin));
  return lines;
}

Text join(std::span<const Value> parts, const Text& separator) {
  Sandbox::step(parts.size());
  Text joined;
  for (const Value& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part.text();
  }
  return joined;
}

Text replace(const Text& text, const Text& old_text, const Text& new_text, int64_t limit) {
  return join(split_at(text, old_text.view(), limit), new_text);
}

Text change_case(const Text& text, Case target) {
  const std::string_view bytes = text.view();
  Sandbox::step(2 * bytes.size());
  Text changed;
  for (size_t offset = 0; offset < bytes.size();) {
    const Character character = character_at(bytes, offset);
    const Text original = text.between(offset, character.end);
    if (character.code == 0xFFFD) {
      changed += original;
    } else if (wants_upper(target, bytes, offset)) {
      changed.append(to_upper(character.code), original.source());
    } else {
      changed.append(to_lower(bytes, character), original.source());
    }
    offset = character.end;
  }
  return changed;
}

Text format(const Text& pattern, const Arguments& arguments) {
  const std::string_view bytes = pattern.view();
  Sandbox::step(bytes.size());
  Text out;
  size_t next_index = 0;
  size_t begin = 0;
  for (size_t brace = 0; (brace = bytes.find_first_of("{}", begin)) != std::string_view::npos;) {
    if (brace + 1 < bytes.size() && bytes[brace + 1] == bytes[brace]) {
      out += pattern.between(begin, brace + 1);
      begin = brace + 2;
      continue;
    }
    const size_t close = bytes.find('}', brace);
    if (close == brace || close == std::string_view::npos)
      fail("a format string has an unmatched brace");
    out += pattern.between(begin, brace);
    out += to_text(format_field(bytes.substr(brace + 1, close - brace - 1), arguments, next_index));
    begin = close + 1;
  }
  return out += pattern.from(begin);
}

}  // namespace tensai::jinja
