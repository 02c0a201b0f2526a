#include "host/text/tool_calls/literal_reader.hpp"

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "host/text/constraint/spelling.hpp"
#include "host/text/tool_calls/pattern.hpp"

namespace tensai {
namespace {

constexpr size_t kMaxDepth = 100;

Match peek_unless_empty(const Input& input, std::string_view marker) {
  return marker.empty() ? Match::no : input.peek(marker);
}

// The number in an escape such as \u00e9 at the start of the text, or -1.
int escaped_number(std::string_view text, std::string_view start, size_t digits) {
  if (!text.starts_with(start) || text.size() < start.size() + digits) return -1;
  const char* first = text.data() + start.size();
  unsigned number = 0;
  const bool is_whole = std::from_chars(first, first + digits, number, 16).ptr == first + digits;
  return is_whole ? static_cast<int>(number) : -1;
}

// Says whether enough has come to tell.
bool read_escape(Input& input, std::string& json) {
  constexpr size_t kLongest = sizeof R"(\ud83d\ude00)" - 1;
  const std::string_view text = input.text;
  const char kind = text.size() > 1 ? text[1] : 'u';
  if ((kind == 'u' || kind == 'x') && text.size() < kLongest && !input.ended) return false;
  if (const int unit = escaped_number(text, "\\u", 4); unit >= 0) {
    const bool is_pair =
        unit >> 10 == 0x36 && escaped_number(text.substr(6), "\\u", 4) >> 10 == 0x37;
    const std::string_view escape = input.take_bytes(is_pair ? kLongest : 6);
    json += is_pair || unit >> 11 != 0x1B ? escape : "\uFFFD";
  } else if (escaped_number(text, "\\x", 2) >= 0) {
    json.append("\\u00").append(input.take_bytes(4).substr(2));
  } else if (kind == '\'') {
    json += input.take_bytes(2).back();
  } else if (mentions(R"("\/bfnrt)", {&kind, 1})) {
    json += input.take_bytes(2);
  } else {
    json += json_escape(input.take_bytes(1));  // as in a regular expression
  }
  return true;
}

std::string container_json(std::string_view text) {
  Input input{text, true, true};
  std::string json;
  const bool is_done = LiteralReader().read(input, json) == LiteralReader::Progress::done;
  return is_done && input.text.empty() ? json : "";
}

}  // namespace

LiteralReader::Progress LiteralReader::read(Input& input, std::string& json) {
  for (bool moved = true; moved && !broken_ && expected_ != Expected::nothing;) {
    moved = in_word_         ? read_word(input, json)
            : quote_.empty() ? read_structure(input, json)
                             : read_string(input, json);
  }
  if (expected_ == Expected::nothing) return Progress::done;
  if (!broken_ && !input.ended) return Progress::more;
  const bool is_ambiguous = quote_.empty() ? in_doubt_ : may_lack_quote_ || in_inner_quotes_;
  return is_ambiguous ? Progress::ambiguous : Progress::unreadable;
}

bool LiteralReader::read_structure(Input& input, std::string& json) {
  const size_t size = input.text.size();
  const bool has_more = input.skip_space();
  after_space_ |= input.text.size() != size;
  const Match stop = has_more ? peek_unless_empty(input, stop_) : Match::no;
  if (stop == Match::yes || (!has_more && input.ended && !input.cut_short)) {
    broken_ = expected_ != Expected::comma;
    in_doubt_ &= expected_ == Expected::colon;
    if (!broken_) close(0, json);
    return true;
  }
  if (!has_more || stop == Match::undecided ||
      peek_unless_empty(input, raw_quote_) == Match::undecided) {
    return false;
  }
  read_mark(input, json);
  after_space_ = false;
  return true;
}

void LiteralReader::read_mark(Input& input, std::string& json) {
  const char mark = input.text[0];
  const bool lacks_value = expected_ == Expected::value && (in_object() || closers_.empty());
  const Expected item = in_object() ? Expected::key : Expected::value;
  if (expected_ == Expected::colon) {
    broken_ = mark != ':' && mark != '=';
    // In parentheses, what seemed a key may be an argument that is given by its position.
    in_doubt_ = broken_ && (in_doubt_ || closers_ == ")");
    input.take_bytes(1);
    json += ": ";
    expected_ = Expected::value;
  } else if (mark == ',') {
    broken_ = lacks_value;
    input.take_bytes(1);
    expected_ = item;
  } else if (mentions("}])", {&mark, 1})) {
    broken_ = lacks_value || closers_.rfind(mark) == kNowhere;
    if (!broken_) close(closers_.rfind(input.take_bytes(1)), json);
  } else if (expected_ == Expected::comma) {
    // Without a space, it is more likely a quote within the string before it.
    broken_ = !after_space_ || (item == Expected::value && !mentions("\"'{[", {&mark, 1}));
    expected_ = item;
  } else {
    begin_item(input, json);
  }
}

void LiteralReader::begin_item(Input& input, std::string& json) {
  if ((expected_ == Expected::key || !in_object()) && has_items_) json += ", ";
  const char mark = input.text[0];
  if (peek_unless_empty(input, raw_quote_) == Match::yes || mark == '"' || mark == '\'') {
    quote_ = input.take_bytes(mark == '"' || mark == '\'' ? 1 : raw_quote_.size());
    json += '"';
    last_ = 0;
    may_lack_quote_ = false;
    return;
  }
  const size_t kind = std::string_view("{[(").find(mark);
  in_word_ = kind == kNowhere;
  if (in_word_) return;
  broken_ = expected_ == Expected::key || closers_.size() == kMaxDepth;
  // Parentheses hold a call's arguments, and within those a tuple.
  const bool is_object = mark == '{' || (mark == '(' && closers_.empty());
  input.take_bytes(1);
  json += is_object ? '{' : '[';
  json_closers_ += is_object ? '}' : ']';
  closers_ += "}])"[kind];
  expected_ = is_object ? Expected::key : Expected::value;
  has_items_ = false;
}

void LiteralReader::end_item() {
  has_items_ = true;
  in_doubt_ |= expected_ != Expected::key;
  expected_ = expected_ == Expected::key ? Expected::colon
              : closers_.empty()         ? Expected::nothing
                                         : Expected::comma;
}

void LiteralReader::close(size_t depth, std::string& json) {
  json.append(json_closers_.rbegin(), json_closers_.rend() - static_cast<ptrdiff_t>(depth));
  json_closers_.resize(depth);
  closers_.resize(depth);
  expected_ = Expected::value;
  end_item();
  in_doubt_ = false;
}

// Of a string's own quote without an escape. No value is followed at once by a word, so this is an
// apostrophe, or else it opens a quotation that the next quote closes.
bool LiteralReader::is_quote_in_text(char next) {
  if (std::exchange(in_inner_quotes_, false)) return true;
  if (expected_ == Expected::key) return false;
  if (is_in_word(last_)) return quote_ == "'" && is_in_word(next);
  in_inner_quotes_ = is_in_word(next) || mentions("#$%*-./@~", {&next, 1});
  return in_inner_quotes_;
}

bool LiteralReader::read_string(Input& input, std::string& json) {
  const size_t escape = quote_.size() == 1 ? input.text.find_first_of(quote_ + '\\') : kNowhere;
  const std::string_view text =
      input.take_bytes(escape != kNowhere ? escape : input.before(quote_));
  json += json_escape(text);
  if (!text.empty()) last_ = text.back();
  if (const std::string_view seen = trimmed(text); !seen.empty()) {
    may_lack_quote_ = mentions("}])>", seen.substr(seen.size() - 1));
  }
  if (escape != kNowhere && input.text[0] == '\\') {
    last_ = '\\';
    return read_escape(input, json);
  }
  if (escape != kNowhere && input.text.size() == 1 && !input.ended) return false;
  if (input.take(quote_) != Match::yes) return false;
  if (escape != kNowhere && is_quote_in_text(input.text.empty() ? ' ' : input.text[0])) {
    json += json_escape(quote_);
    last_ = quote_[0];
    return true;
  }
  json += '"';
  quote_.clear();
  if (expected_ == Expected::key && is_in_word(last_)) in_doubt_ = false;
  end_item();
  return true;
}

bool LiteralReader::read_word(Input& input, std::string& json) {
  const bool is_key = expected_ == Expected::key;
  std::string ends = is_key ? ",]}\n\":=" : ",]}\n\"";
  if (closers_.ends_with(')')) ends += ')';
  const Input before_end{input.text.substr(0, input.text.find_first_of(ends)),
                         input.ended || input.text.find_first_of(ends) != kNowhere};
  word_ += input.take_bytes(stop_.empty() ? before_end.text.size() : before_end.before(stop_));
  if (!before_end.ended && peek_unless_empty(input, stop_) != Match::yes) return false;
  if (input.text.empty() && input.cut_short) return false;
  const std::string word = std::exchange(word_, {});
  after_space_ = word.ends_with(' ');
  json += typed_json(trimmed(word), is_key ? 0 : kAnyType);
  in_word_ = false;
  end_item();
  return true;
}

std::string typed_json(std::string_view text, Types types) {
  std::string json(trimmed(text));
  if (json == "True") json = "true";
  if (json == "False") json = "false";
  if (json == "None") json = "null";
  const Types container = json.starts_with('{')   ? kObjectType
                          : json.starts_with('[') ? kArrayType
                                                  : 0;
  // nlohmann skips a BOM, and stops at a zero.
  bool is_json =
      !json.starts_with("\uFEFF") && json.find('\0') == kNowhere && SchemaJson::accept(json);
  // Where a string would do too, brackets around anything but JSON are just text.
  if (!is_json && container != 0 && types == kAnyType) {
    json = container_json(json);
    is_json = !json.empty();
  }
  if (is_json && ((container != 0 ? container : type_of(SchemaJson::parse(json))) & types) != 0) {
    return json;
  }
  return '"' + json_escape(text) + '"';
}

}  // namespace tensai
