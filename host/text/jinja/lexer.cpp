#include "host/text/jinja/lexer.hpp"

#include <algorithm>
#include <charconv>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/unicode.hpp"

namespace tensai::jinja {
namespace {

// Longer ones come before their prefixes.
constexpr std::string_view kSymbols[] = {"//", "**", "==", "!=", "<=", ">=", "(", ")", "[",
                                         "]",  "{",  "}",  ".",  ",",  "|",  "+", "-", "*",
                                         "/",  "%",  "~",  "<",  ">",  "=",  ":"};

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_in_name(char byte) {
  return is_digit(byte) || byte == '_' || (byte >= 'a' && byte <= 'z') ||
         (byte >= 'A' && byte <= 'Z');
}

// Without a BOM or the last line's end, and with \n for every kind of line end.
std::string clean(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    fail("the template has {} bytes, over the limit of {}", source.size(), kMaxSourceBytes);
  }
  if (!is_valid_utf8(source)) fail("the template is not valid UTF-8; save it in that encoding");
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  std::string cleaned;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i).starts_with("\r\n")) continue;
    cleaned += source[i] == '\r' ? '\n' : source[i];
  }
  if (cleaned.ends_with('\n')) cleaned.pop_back();
  return cleaned;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), line_(line) {}

  std::vector<Token> run() {
    while (position_ < source_.size()) {
      const size_t tag = find_tag(position_);
      read_data(tag);
      if (tag == source_.size()) break;
      if (const size_t end = end_of_keyword_tag(tag, "raw"); end != std::string_view::npos) {
        read_raw(end);
      } else if (peek(1) == '#') {
        skip_comment();
      } else {
        read_tag();
      }
    }
    emit(Token::Kind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  char byte_at(size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }
  char peek(size_t ahead = 0) const { return byte_at(position_ + ahead); }
  bool has_at(size_t offset, std::string_view text) const {
    return source_.substr(offset).starts_with(text);
  }
  size_t skip_sign(size_t offset) const {
    return offset + (byte_at(offset) == '-' || byte_at(offset) == '+' ? 1 : 0);
  }

  void advance_to(size_t offset) {
    line_ +=
        static_cast<int>(std::count(source_.begin() + position_, source_.begin() + offset, '\n'));
    position_ = offset;
  }

  void emit(Token::Kind kind, std::string_view text, Value number = {}) {
    tokens_.push_back({kind, line_, std::string(text), std::move(number)});
  }

  size_t find_tag(size_t offset) const {
    for (; (offset = source_.find('{', offset)) != std::string_view::npos; ++offset) {
      const char next = byte_at(offset + 1);
      if (next == '{' || next == '%' || next == '#') return offset;
    }
    return source_.size();
  }

  // Where the closing delimiter of {% keyword %} starts, if that is the tag at `tag`.
  size_t end_of_keyword_tag(size_t tag, std::string_view keyword) const {
    if (!has_at(tag, "{%")) return std::string_view::npos;
    const size_t name = skip_space(source_, skip_sign(tag + 2));
    if (!has_at(name, keyword)) return std::string_view::npos;
    const size_t end = skip_space(source_, name + keyword.size());
    return has_at(skip_sign(end), "%}") ? end : std::string_view::npos;
  }

  void read_data(size_t tag) {
    std::string_view data = source_.substr(position_, tag - position_);
    if (byte_at(tag + 2) == '-') {
      data = without_trailing_space(data);
    } else if (tag < source_.size() && byte_at(tag + 1) != '{' && byte_at(tag + 2) != '+') {
      // lstrip_blocks: a statement or comment loses its indentation.
      const size_t last_line = data.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || position_ == 0 || source_[position_ - 1] == '\n';
      if (starts_line && skip_space(data, last_line) == data.size())
        data = data.substr(0, last_line);
    }
    if (!data.empty()) emit(Token::Kind::kData, data);
    advance_to(tag);
  }

  // Passes the closing delimiter at `offset`, its sign included, and the white space it takes.
  void close_tag(size_t offset, bool trims_newline) {
    const char sign = source_[offset];
    size_t end = skip_sign(offset) + 2;
    if (sign == '-') {
      end = skip_space(source_, end);
    } else if (sign != '+' && trims_newline && byte_at(end) == '\n') {
      ++end;
    }
    advance_to(end);
  }

  void read_raw(size_t end_of_opening) {
    close_tag(end_of_opening, false);
    for (size_t tag = position_; (tag = source_.find("{%", tag)) != std::string_view::npos; ++tag) {
      const size_t end = end_of_keyword_tag(tag, "endraw");
      if (end == std::string_view::npos) continue;
      read_data(tag);
      close_tag(end, true);
      return;
    }
    fail("raw has no endraw");
  }

  void skip_comment() {
    const size_t begin = skip_sign(position_ + 2);
    const size_t end = source_.find("#}", begin);
    if (end == std::string_view::npos) fail("a comment has no #}}");
    close_tag(end > begin && skip_sign(end - 1) == end ? end - 1 : end, true);
  }

  void read_tag() {
    const bool is_statement = peek(1) == '%';
    const std::string_view closer = is_statement ? "%}" : "}}";
    emit(Token::Kind::kSymbol, source_.substr(position_, 2));
    advance_to(skip_sign(position_ + 2));
    open_braces_ = 0;
    while (true) {
      advance_to(skip_space(source_, position_));
      if (position_ == source_.size()) fail("a tag has no {}", closer);
      const bool has_sign = peek() == '-' || (is_statement && peek() == '+');
      if (open_braces_ == 0 && has_at(position_ + (has_sign ? 1 : 0), closer)) break;
      read_token();
    }
    emit(Token::Kind::kSymbol, closer);
    close_tag(position_, is_statement);
  }

  void read_token() {
    if (is_digit(peek())) return read_number();
    if (peek() == '"' || peek() == '\'') return read_string();
    if (is_in_name(peek())) {
      const size_t begin = position_;
      while (is_in_name(peek())) ++position_;
      return emit(Token::Kind::kName, source_.substr(begin, position_ - begin));
    }
    for (const std::string_view symbol : kSymbols) {
      if (!has_at(position_, symbol)) continue;
      if (symbol == "{") ++open_braces_;
      if (symbol == "}" && open_braces_-- == 0) break;
      position_ += symbol.size();
      return emit(Token::Kind::kSymbol, symbol);
    }
    fail("unexpected '{}'", encode_utf8(character_at(source_, position_).code));
  }

  size_t skip_digits(size_t offset) const {
    while (is_digit(byte_at(offset)) || (byte_at(offset) == '_' && is_digit(byte_at(offset + 1)))) {
      ++offset;
    }
    return offset;
  }

  template <class Number>
  void emit_number(size_t end) {
    std::string digits(source_.substr(position_, end - position_));
    std::erase(digits, '_');
    Number number{};
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
      fail("the number {} is out of range", digits);
    }
    position_ = end;
    emit(Token::Kind::kNumber, digits, number);
  }

  void read_number() {
    const size_t whole = skip_digits(position_);
    size_t end = whole;
    // In `pairs.0.1` the numbers are indexes.
    if (source_[position_ - 1] != '.') {
      if (byte_at(end) == '.' && is_digit(byte_at(end + 1))) end = skip_digits(end + 1);
      const bool has_e = byte_at(end) == 'e' || byte_at(end) == 'E';
      if (has_e && is_digit(byte_at(skip_sign(end + 1)))) end = skip_digits(skip_sign(end + 1));
    }
    if (end == whole) return emit_number<int64_t>(end);
    emit_number<double>(end);
  }

  void read_string() {
    const char quote = peek();
    std::string text;
    size_t offset = position_ + 1;
    while (offset < source_.size() && source_[offset] != quote) {
      const char byte = source_[offset++];
      if (byte == '\\') {
        text += read_escape(offset);
      } else {
        text += byte;
      }
    }
    if (offset >= source_.size()) fail("a string has no closing quote");
    emit(Token::Kind::kString, text);
    advance_to(offset + 1);
  }

  // Python's escapes. `offset` is after the backslash, and moves past what is read.
  std::string read_escape(size_t& offset) const {
    constexpr std::string_view kLetters = "nrt\\'\"abfv";
    constexpr std::string_view kMeanings = "\n\r\t\\'\"\a\b\f\v";
    const char letter = byte_at(offset);
    if (letter == '\n' || kLetters.contains(letter)) {
      ++offset;
      return letter == '\n' ? "" : std::string(1, kMeanings[kLetters.find(letter)]);
    }
    const bool is_octal = letter >= '0' && letter <= '7';
    const size_t hex_size = std::string_view("xuU").find(letter);
    if (!is_octal && hex_size == std::string_view::npos) return "\\";
    const size_t width = is_octal ? 3 : size_t{2} << hex_size;
    const std::string_view digits = source_.substr(is_octal ? offset : offset + 1, width);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), code, is_octal ? 8 : 16).ptr;
    const bool is_complete = is_octal || static_cast<size_t>(end - digits.begin()) == width;
    if (!is_complete || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      fail("a \\{} escape does not name a character", letter);
    }
    offset = end - source_.data();
    return encode_utf8(static_cast<int32_t>(code));
  }

  std::string_view source_;
  int& line_;
  size_t position_ = 0;
  size_t open_braces_ = 0;  // inside a mapping, }} does not end the tag
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, int& line) {
  const std::string cleaned = clean(source);
  line = 1;
  return Lexer(cleaned, line).run();
}

}  // namespace tensai::jinja
