#include "host/constraint/patterns.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <exception>

namespace tensai {
namespace {

constexpr int kMaxGroupDepth = 32;

struct Unsupported : std::exception {};

// Leaving characters out is always safe, so sets hold ASCII and perhaps all the rest.
struct CharacterSet {
  ByteSet ascii;
  bool others = false;
  bool has_unicode_kin = false;  // like \s, whose complement must then leave the rest out

  CharacterSet complement() const {
    return {~ascii & byte_range(0, 0x7f), !others && !has_unicode_kin, has_unicode_kin};
  }
};

struct Piece {
  Rule rule = kEmpty;
  Count length{0, 0};
  Rule repeated = kNever;  // the character, if the piece is a run of one
};

uint32_t saturate(uint64_t value) { return std::min<uint64_t>(value, kUnbounded); }

class PatternParser {
 public:
  PatternParser(Rules& rules, std::string_view pattern, std::string_view terminator)
      : rules_(rules), rest_(pattern), terminator_(terminator) {}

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

  unsigned char next() {
    if (rest_.empty() || static_cast<unsigned char>(rest_[0]) > 0x7f) throw Unsupported();
    const char character = rest_[0];
    rest_.remove_prefix(1);
    return character;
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
    if (depth == 0 && !take("^")) append({rules_.text(terminator_), {}});
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')' && rest_[0] != '$') {
      append(quantified(atom(depth)));
    }
    if (depth == 0 && !take("$")) append({rules_.text(terminator_), {}});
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
    return {rules_.repeat(piece.rule, count),
            {saturate(uint64_t{piece.length.min} * count.min),
             saturate(uint64_t{piece.length.max} * count.max)},
            piece.length.min == 1 && piece.length.max == 1 ? piece.rule : kNever};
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
    if (take(".")) return character(CharacterSet{bytes_of("\r\n")}.complement());
    if (rest_.find_first_of("^*+?{") == 0) throw Unsupported();
    return character(member());
  }

  CharacterSet bracket() {
    const bool negated = take("^");
    CharacterSet set;
    while (!take("]")) {
      CharacterSet more = member();
      if (more.ascii.count() == 1 && !rest_.starts_with("-]") && take("-")) {
        more.ascii = byte_range(only(more), only(member()));
      }
      set.ascii |= more.ascii;
      set.has_unicode_kin |= more.has_unicode_kin;
    }
    return negated ? set.complement() : set;
  }

  static unsigned char only(const CharacterSet& set) {
    if (set.ascii.count() != 1) throw Unsupported();
    unsigned char byte = 0;
    while (!set.ascii[byte]) ++byte;
    return byte;
  }

  CharacterSet member() {
    const bool escaped = take("\\");
    const unsigned char letter = next();
    if (!escaped || std::isalnum(letter) == 0) return {ByteSet().set(letter)};
    if (const size_t index = std::string_view("nrt").find(static_cast<char>(letter)); index < 3) {
      return {ByteSet().set("\n\r\t"[index])};
    }
    CharacterSet set{byte_range('0', '9'), false, true};
    if (std::tolower(letter) == 's') {
      set.ascii = bytes_of(" \t\n\r\f\v");
    } else if (std::tolower(letter) == 'w') {
      set.ascii |= byte_range('a', 'z') | byte_range('A', 'Z') | bytes_of("_");
    } else if (std::tolower(letter) != 'd') {
      throw Unsupported();
    }
    return std::isupper(letter) != 0 ? set.complement() : set;
  }

  Piece character(const CharacterSet& set) {
    ByteSet direct = set.ascii & (byte_range(' ', '~') | bytes_of("\n\r\t"));
    std::vector<Rule> ways;
    if (terminator_.empty()) {
      constexpr std::string_view kEscaped = "\"\\\n\r\t";
      ByteSet letters;
      for (size_t i = 0; i < kEscaped.size(); ++i) letters[R"("\nrt)"[i]] = direct[kEscaped[i]];
      direct &= ~bytes_of(kEscaped);
      ways.push_back(rules_.sequence({rules_.literal("\\"), rules_.byte(letters)}));
    } else if (direct.count() > 1) {
      direct.reset('<');  // so that the terminator can't form
    }
    ways.push_back(rules_.byte(direct));
    if (set.others) ways.push_back(beyond_ascii());
    const Rule rule = rules_.choice(std::move(ways));
    if (rule == kNever) throw Unsupported();
    return {rule, {1, 1}};
  }

  // The Basic Multilingual Plane, where every dialect agrees what one character is.
  Rule beyond_ascii() {
    const auto bytes = [&](int first, int last) { return rules_.byte(byte_range(first, last)); };
    const Rule tail = bytes(0x80, 0xbf);
    const Rule lead = rules_.byte(byte_range(0xe1, 0xef).reset(0xed));
    const Rule start = rules_.choice({bytes(0xc2, 0xdf), rules_.sequence({lead, tail}),
                                      rules_.sequence({bytes(0xe0, 0xe0), bytes(0xa0, 0xbf)}),
                                      rules_.sequence({bytes(0xed, 0xed), bytes(0x80, 0x9f)})});
    return rules_.sequence({start, tail});
  }

  Rules& rules_;
  std::string_view rest_;
  std::string_view terminator_;
};

}  // namespace

std::optional<PatternRule> pattern_rule(Rules& rules, std::string_view pattern,
                                        std::string_view terminator, Count length) {
  try {
    const Piece piece = PatternParser(rules, pattern, terminator).whole();
    const Count both{std::max(length.min, piece.length.min),
                     std::min(length.max, piece.length.max)};
    if (piece.repeated != kNever) return PatternRule{rules.repeat(piece.repeated, both), true};
    return PatternRule{piece.rule, both.min == piece.length.min && both.max == piece.length.max};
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
  const std::string part = R"([\w.~!$&'()*+,;=:@/-])";
  const std::pair<std::string_view, std::string> formats[] = {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", R"(P(\d{1,6}[YMWD]|(\d{1,6}D)?T)"
                   R"((\d{1,6}H(\d{1,6}M(\d{1,6}S)?)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S)))"},
      {"uuid", hex + "{8}(-" + hex + "{4}){3}-" + hex + "{12}"},
      {"ipv4", octet + R"((\.)" + octet + "){3}"},
      {"hostname", host},
      {"email", R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)" + host},
      {"uri", "https?://" + host + "(/" + part + R"({0,500})?(\?)" + part + "{1,500})?"},
  };
  for (const auto& [name, pattern] : formats) {
    if (name == format) return "^" + pattern + "$";
  }
  return std::nullopt;
}

}  // namespace tensai
