// <|tool_call>call:f{k:<|"|>v<|"|>,n:[1,true]}<tool_call|>
#include <utility>

#include "host/constraint/spelling.hpp"
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

constexpr std::string_view kQuote = R"(<|"|>)";
constexpr std::string_view kCloser = "<tool_call|>";

constexpr Notation kNotation{.quote = kQuote,
                             .terminator = kQuote,
                             .escapes = false,
                             .key_open = "",
                             .key_close = ":",
                             .bare_keys = true,
                             .sorted_keys = true,
                             .spaces = false};

// Respells the arguments as JSON, a mark or a word at a time.
class GemmaReader : public CallReader {
 public:
  Progress read(Input& input, Events& events) override {
    if (closers_.empty()) {
      if (!input.skip_space()) return Progress::more;
      Input header = input;
      header.take("call:");
      std::string_view name;
      if (header.take_header("{", name) == Match::undecided) return Progress::more;
      if (name.empty() || name.find_first_of("< \n") != name.npos) return Progress::not_a_call;
      events.begin_call(name);
      input.take_bytes(input.text.find('{'));
    }
    std::string json;
    while (step(input, json) && !closers_.empty()) {
    }
    if (input.ended && !input.cut_short) close_all(json);
    events.arguments(json);
    return closers_.empty() ? Progress::done : Progress::more;
  }

 private:
  enum class Inside { structure, word, string, json_string };

  // Says whether it got anywhere.
  bool step(Input& input, std::string& json) {
    if (inside_ == Inside::word) return read_word(input, json);
    if (inside_ != Inside::structure) return read_string(input, json);
    if (!input.skip_space()) return false;
    const char mark = input.text[0];
    if (input.peek(kQuote) == Match::undecided || input.peek(kCloser) == Match::undecided) {
      return false;
    }
    if (input.take(kQuote) == Match::yes) {
      inside_ = Inside::string;
      json += '"';
    } else if (input.peek(kCloser) == Match::yes) {
      close_all(json);
    } else if (mark == '"') {
      inside_ = Inside::json_string;
    } else if (mentions("{[]},:", {&mark, 1})) {
      json += input.take_bytes(1);
      if (mark == '{' || mark == '[') closers_ += mark == '{' ? '}' : ']';
      if (mark == '}' || mark == ']') closers_.pop_back();
      at_key_ = closers_.ends_with('}') && (mark == '{' || mark == ',');
    } else {
      inside_ = Inside::word;
    }
    return true;
  }

  bool read_string(Input& input, std::string& json) {
    if (inside_ == Inside::json_string) {
      if (!scanner_.scan(input, json)) return false;
    } else {
      json += json_escape(input.take_bytes(input.before(kQuote)));
      if (input.take(kQuote) != Match::yes) return false;
      json += '"';
    }
    inside_ = Inside::structure;
    return true;
  }

  bool read_word(Input& input, std::string& json) {
    const size_t end = input.text.find_first_of(at_key_ ? ":" : ",]}");
    const bool ends = input.ended || end != std::string_view::npos;
    word_ += input.take_bytes(Input{input.text.substr(0, end), ends}.before(kCloser));
    if (!ends && input.peek(kCloser) != Match::yes) return false;
    json += typed_json(std::exchange(word_, {}), at_key_ ? 0 : kAnyType);
    inside_ = Inside::structure;
    return true;
  }

  void close_all(std::string& json) {
    if (inside_ != Inside::structure) json += '"';
    json.append(closers_.rbegin(), closers_.rend());
    closers_.clear();
  }

  std::string closers_;  // of the open objects and arrays
  Inside inside_ = Inside::structure;
  bool at_key_ = false;
  std::string word_;
  ValueScanner scanner_;
};

bool recognizes(std::string_view source) { return mentions(source, "<|tool_call>"); }

std::vector<Sign> signs(const Declarations& tools) {
  const auto reader = [] { return std::make_unique<GemmaReader>(); };
  std::vector<Sign> result = {{"<|tool_call>", reader}};
  for (const auto& [name, parameters] : tools) {
    for (const std::string& start : {name + "{", "call:" + name + "{"}) {
      result.push_back({.text = start,
                        .reader = reader,
                        .where = Sign::Where::first,
                        .is_part_of_call = true,
                        .last_resort = true});
    }
  }
  return result;
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence(
      {rules.markup("<|tool_call>call:"), rules.literal(name), arguments, rules.markup(kCloser)});
}

}  // namespace

const Convention kGemma4{.recognizes = recognizes,
                         .marker = "<|tool_call>",
                         .signs = signs,
                         .drops_text_after_call = true,
                         .notation = &kNotation,
                         .call_rule = call_rule,
                         .between_calls = "",
                         .prompt_ending = "<tool_response|>",
                         .prompt_addition = "<|channel>thought\n"};

}  // namespace tensai
