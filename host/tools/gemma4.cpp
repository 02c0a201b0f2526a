// <|tool_call>call:f{k:<|"|>v<|"|>,n:[1,true]}<tool_call|>
#include "host/constraint/spelling.hpp"
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

constexpr std::string_view kQuote = R"(<|"|>)";
constexpr std::string_view kCloser = "<tool_call|>";

constexpr Notation kNotation{.quote = kQuote,
                             .terminator = kQuote,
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
      const auto name = header.take_until("{< \n");
      if (!name) return Progress::more;
      if (name->empty() || header.text[0] != '{') return Progress::not_a_call;
      events.begin_call(*name);
      input = header;
    }
    std::string json;
    while (step(input, json) && !closers_.empty()) {
    }
    if (input.ended && !input.cut_short) close_all(json);
    events.arguments(json);
    return closers_.empty() ? Progress::done : Progress::more;
  }

 private:
  enum class Inside { structure, string, json_string };

  // Says whether it got anywhere.
  bool step(Input& input, std::string& json) {
    if (inside_ != Inside::structure) return read_string(input, json);
    if (!input.skip_space()) return false;
    const char mark = input.text[0];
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
      return read_word(input, json);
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

  bool read_word(Input& input, std::string& json) const {
    const size_t size = input.text.find_first_of(at_key_ ? ":" : ",]}");
    const size_t closer = Input{input.text.substr(0, size), true}.before(kCloser);
    if (closer == input.text.size() && !input.ended) return false;
    json += typed_json(input.take_bytes(closer), at_key_ ? 0 : kAnyType);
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
