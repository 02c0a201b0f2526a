#include "host/text/jinja/printing.hpp"

#include <cmath>
#include <list>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/operators.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/unicode.hpp"

namespace tensai::jinja {
namespace {

std::string spell_number(const Value& value) {
  if (value.is_integer()) return std::to_string(value.integer());
  if (std::isnan(value.number())) return "nan";
  // fmt picks the same digits as Python, and turns to an exponent at the same sizes.
  const std::string digits = fmt::format("{}", value.number());
  return digits.find_first_not_of("-0123456789") == std::string_view::npos ? digits + ".0" : digits;
}

// `escape` gives the replacement for a character, or nothing to keep it.
template <class Escape>
void write_quoted(Text& out, const Text& text, char quote, Escape escape) {
  const std::string_view bytes = text.view();
  Sandbox::step(bytes.size() / 2);
  out.append({&quote, 1});
  size_t written = 0;
  for (size_t offset = 0; offset < bytes.size();) {
    const char byte = bytes[offset];
    const bool needs_backslash = byte == quote || byte == '\\';
    if (byte >= ' ' && byte <= '~' && !needs_backslash) {
      ++offset;
      continue;
    }
    const Character character = character_at(bytes, offset);
    offset = needs_backslash ? offset + 1 : character.end;
    const std::string escaped = needs_backslash ? std::string{'\\', byte} : escape(character.code);
    if (escaped.empty()) continue;
    out += text.between(written, character.begin);
    out.append(escaped, text.between(character.begin, offset).source());
    written = offset;
  }
  out += text.from(written);
  out.append({&quote, 1});
}

std::string escape_for_python(int32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (is_printable(code)) return "";
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string escape_for_json(int32_t code, bool ensure_ascii) {
  if (const size_t i = std::u32string_view(U"\b\f\n\r\t").find(code); i != std::string_view::npos) {
    return {'\\', "bfnrt"[i]};
  }
  if (code >= ' ' && !ensure_ascii) return "";
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  code -= 0x10000;
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

// Python's repr.
void write_literal(Text& out, const Value& value) {
  const Nesting nesting;
  if (value.is_text()) {
    const std::string_view bytes = value.text().view();
    const bool only_single = bytes.contains('\'') && !bytes.contains('"');
    write_quoted(out, value.text(), only_single ? '"' : '\'', escape_for_python);
  } else if (value.is_list()) {
    const bool tuple = value.is(Flavor::kTuple);
    const Items& items = value.list().items();
    out.append(tuple ? "(" : "[");
    for (const Value& element : items) {
      if (&element != items.begin()) out.append(", ");
      write_literal(out, element);
    }
    if (tuple && items.size() == 1) out.append(",");
    out.append(tuple ? ")" : "]");
  } else if (value.is_dict()) {
    out.append("{");
    for (const Dict::Entry& entry : value.dict()) {
      if (&entry != value.dict().begin()) out.append(", ");
      write_literal(out, entry.key);
      out.append(": ");
      write_literal(out, entry.value);
    }
    out.append("}");
  } else if (value.is_object()) {
    value.object().print(out);
  } else if (value.is_bool()) {
    out.append(value.truthy() ? "True" : "False");
  } else if (value.is_number()) {
    out.append(spell_number(value));
  } else {
    out.append(value.is_none() ? "None" : "Undefined");
  }
}

class JsonWriter {
 public:
  JsonWriter(Text& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value) {
    const Nesting nesting;
    if (value.is_text()) {
      write_quoted(out_, value.text(), '"',
                   [&](int32_t code) { return escape_for_json(code, style_.ensure_ascii); });
    } else if (value.is(Flavor::kList) || value.is(Flavor::kTuple)) {
      write_members("[", value.list().items(), "]");
    } else if (value.is_dict()) {
      std::list<const Dict::Entry*> entries;
      for (const Dict::Entry& entry : value.dict()) entries.push_back(&entry);
      if (style_.sort_keys) {
        entries.sort([](auto* left, auto* right) { return less(left->key, right->key); });
      }
      write_members("{", entries, "}");
    } else {
      out_ += scalar(value);
    }
  }

 private:
  static Text scalar(const Value& value) {
    if (value.is_none()) return Text("null");
    if (value.is_bool()) return Text(value.truthy() ? "true" : "false");
    if (value.as<LargeInteger>() != nullptr) return to_text(value);
    if (!value.is_number()) value.fail_expecting("a value that JSON can hold");
    if (std::isnan(value.number())) return Text("NaN");
    if (std::isinf(value.number())) return Text(value.number() < 0 ? "-Infinity" : "Infinity");
    return to_text(value);
  }

  void write(const Dict::Entry* entry) {
    write(entry->key.is_text() ? entry->key : scalar(entry->key));
    out_ += style_.key_separator;
    write(entry->value);
  }

  template <class Members>
  void write_members(std::string_view open, const Members& members, std::string_view close) {
    out_.append(open);
    ++level_;
    for (const auto& member : members) {
      if (&member != &*members.begin()) out_ += style_.item_separator;
      start_line();
      write(member);
    }
    --level_;
    if (!members.empty()) start_line();
    out_.append(close);
  }

  void start_line() {
    if (!style_.indent) return;
    Sandbox::step(level_);
    out_.append("\n");
    for (size_t i = 0; i < level_; ++i) out_ += *style_.indent;
  }

  Text& out_;
  const JsonStyle& style_;
  size_t level_ = 0;
};

}  // namespace

Text to_text(const Value& value) {
  if (value.is_text()) return value.text();
  Text out;
  if (!value.is_undefined()) write_literal(out, value);
  return out;
}

Text to_json(const Value& value, const JsonStyle& style) {
  Text out;
  JsonWriter(out, style).write(value);
  return out;
}

}  // namespace tensai::jinja
