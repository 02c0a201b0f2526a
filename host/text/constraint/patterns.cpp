#include "host/text/constraint/patterns.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <exception>

#include "host/text/constraint/character_set.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

constexpr int kMaxGroupDepth = 32;

struct Unsupported : std::exception {};

struct Piece {
  Rule rule = kEmpty;
  Count length{0, 0};
  Rule repeated = kNever;  // the character, if the piece is a run of one
};

uint32_t saturate(uint64_t value) { return std::min<uint64_t>(value, kUnbounded); }

class PatternParser {
 public:
  PatternParser(Rules& rules, std::string_view pattern, const Notation& notation)
      : rules_(rules), rest_(pattern), notation_(notation) {}

  Piece whole() {
    const Piece piece = alternatives(0);
    if (!rest_.empty()) throw Unsupported();
    return piece;
  }

 private:
  bool take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  char32_t next() {
    if (rest_.empty()) throw Unsupported();
    const std::string_view character = unicode::first_character(rest_);
    rest_.remove_prefix(character.size());
    const char32_t code = unicode::code_point(character);
    if (code > CharacterSet::kLast) throw Unsupported();
    return code;
  }

  Piece alternatives(int depth) {
    if (depth > kMaxGroupDepth) throw Unsupported();
    Piece result = branch(depth);
    while (take("|")) {
      const Piece other = branch(depth);
      result = {rules_.choice({result.rule, other.rule}),
                {std::min(result.length.min, other.length.min),
                 std::max(result.length.max, other.length.max)}};
    }
    return result;
  }

  Piece branch(int depth) {
    Piece result;
    const auto append = [&](const Piece& piece) {
      result = {rules_.sequence({result.rule, piece.rule}),
                {saturate(uint64_t{result.length.min} + piece.length.min),
                 saturate(uint64_t{result.length.max} + piece.length.max)},
                result.rule == kEmpty ? piece.repeated : kNever};
    };
    if (depth == 0 && !take("^")) append({rules_.string(notation_), {}});
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')' && rest_[0] != '$') {
      append(quantified(atom(depth)));
    }
    if (depth == 0 && !take("$")) append({rules_.string(notation_), {}});
    return result;
  }

  Piece quantified(const Piece& piece) {
    Count count;
    if (take("+")) {
      count.min = 1;
    } else if (take("?")) {
      count.max = 1;
    } else if (take("{")) {
      count.max = count.min = number();
      if (take(",")) count.max = rest_.starts_with('}') ? kUnbounded : number();
      if (!take("}")) throw Unsupported();
    } else if (!take("*")) {
      return piece;
    }
    take("?");
    // Each of the counts would be open at once.
    if (piece.length.min == 0 && count.max > 1) throw Unsupported();
    const bool is_character = piece.length.min == 1 && piece.length.max == 1;
    return {is_character ? rules_.run(piece.rule, count) : rules_.repeat(piece.rule, count),
            {saturate(uint64_t{piece.length.min} * count.min),
             saturate(uint64_t{piece.length.max} * count.max)},
            is_character ? piece.rule : kNever};
  }

  uint32_t number() {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) throw Unsupported();
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  Piece atom(int depth) {
    if (take("(?:") || take("(")) {
      const Piece group = alternatives(depth + 1);
      if (!take(")")) throw Unsupported();
      return group;
    }
    if (take("[")) return character(bracket());
    if (take(".")) return character(CharacterSet::line_ends().complement());
    if (rest_.find_first_of("^*+?{") == 0) throw Unsupported();
    return character(member());
  }

  CharacterSet bracket() {
    const bool negated = take("^");
    CharacterSet set;
    while (!take("]")) {
      CharacterSet more = member();
      if (is_single(more) && !rest_.starts_with("-]") && take("-")) {
        const CharacterSet last = member();
        if (!is_single(last) || last.sure[0].last < more.sure[0].first) throw Unsupported();
        more.sure[0].last = last.sure[0].last;
      }
      set.add(more);
    }
    return negated ? set.complement() : set;
  }

  static CharacterSet single(char32_t code) { return {{{code, code}}}; }
  static bool is_single(const CharacterSet& set) { return set.doubtful.empty(); }

  CharacterSet member() {
    const bool escaped = take("\\");
    const char32_t code = next();
    const auto letter = static_cast<char>(code);
    if (!escaped || code > 0x7F || std::isalnum(letter) == 0) return single(code);
    if (const size_t index = std::string_view("nrt").find(letter); index < 3) {
      return single("\n\r\t"[index]);
    }
    if (letter == 'u' || letter == 'x') return single(hexadecimal(letter == 'u' ? 4 : 2));
    const CharacterSet set = named_class(std::tolower(letter));
    return std::isupper(letter) != 0 ? set.complement() : set;
  }

  static CharacterSet named_class(int letter) {
    if (letter == 'd') return CharacterSet::digits();
    if (letter == 's') return CharacterSet::spaces();
    if (letter == 'w') return CharacterSet::word_characters();
    throw Unsupported();
  }

  char32_t hexadecimal(size_t digits) {
    uint32_t code = 0;
    const char* end = rest_.begin() + std::min(digits, rest_.size());
    if (rest_.size() < digits || std::from_chars(rest_.begin(), end, code, 16).ptr != end) {
      throw Unsupported();
    }
    rest_.remove_prefix(digits);
    return code;
  }

  Piece character(const CharacterSet& set) {
    const Rule rule = set.rule(rules_, notation_);
    if (rule == kNever) throw Unsupported();
    return {rule, {1, 1}};
  }

  Rules& rules_;
  std::string_view rest_;
  const Notation& notation_;
};

}  // namespace

std::optional<Rule> pattern_rule(Rules& rules, std::string_view pattern, const Notation& notation,
                                 Count length) {
  rules.effort.spend(8 * pattern.size());
  try {
    const Piece piece = PatternParser(rules, pattern, notation).whole();
    const Count both{std::max(length.min, piece.length.min),
                     std::min(length.max, piece.length.max)};
    return piece.repeated != kNever ? rules.run(piece.repeated, both) : piece.rule;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

std::optional<std::string> format_pattern(std::string_view format) {
  const std::string date =
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|)"
      R"((0[13578]|1[02])-31)|([1-9]\d(0[48]|[2468][048]|[13579][26])|2000)-02-29))";
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = clock + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + clock + ")";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string host = R"(([a-z\d]{1,20}(-[a-z\d]{1,20}){0,2}\.){1,3}[a-z]{2,12})";
  const std::string hex = R"([\da-fA-F])";
  const std::string escaped = R"(([\w.~!$&'()*+,;=:@/-]|%)" + hex + "{2})";
  const std::string query = R"((\?)" + escaped + "+)?(#" + escaped + "*)?";
  const std::string uri = R"([a-z][a-z\d+.-]{0,15}:(//([\w.-]{1,253}(:\d{1,5})?)?(/)" + escaped +
                          R"(*)?|[\w.~+-])" + escaped + "*)" + query;
  const std::string reference = "(" + uri + R"(|(/?[\w.~-]+(/)" + escaped + "*)?|/)?" + query + ")";
  const std::string email = R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)" + host;
  const std::string group = hex + "{1,4}";
  const std::string pointer = R"((/([\w .$-]|~[01])*)*)";
  const std::pair<std::string_view, std::string> formats[] = {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", R"(P(\d{1,6}[YMWD]|(\d{1,6}D)?T)"
                   R"((\d{1,6}H(\d{1,6}M(\d{1,6}S)?)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S)))"},
      {"uuid", hex + "{8}(-" + hex + "{4}){3}-" + hex + "{12}"},
      {"ipv4", octet + R"((\.)" + octet + "){3}"},
      {"hostname", host},
      {"idn-hostname", host},
      {"ipv6", "(" + group + "(:" + group + "){7}|(" + group + "(:" + group + "){0,3})?::(" +
                   group + "(:" + group + "){0,2})?)"},
      {"email", email},
      {"idn-email", email},
      {"uri", uri},
      {"iri", uri},
      {"uri-reference", reference},
      {"iri-reference", reference},
      {"uri-template", R"(([\w.~:/?#&=-]|\{[+#./;?&]?\w+(,\w+)*\})*)"},
      {"json-pointer", pointer},
      {"relative-json-pointer", R"((0|[1-9]\d*)(#|)" + pointer + ")"},
  };
  for (const auto& [name, pattern] : formats) {
    if (name == format) return "^" + pattern + "$";
  }
  return std::nullopt;
}

}  // namespace tensai
