// [TOOL_CALLS][{"name": "f", "arguments": {"k": "v"}}, ...]
// or, from the later models, for each call: [TOOL_CALLS]f[ARGS]{"k": "v"}
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

constexpr std::string_view kCalls = "[TOOL_CALLS]";
constexpr std::string_view kArguments = "[ARGS]";

bool recognizes(std::string_view source) { return mentions(source, kCalls); }

std::vector<Sign> signs(const Declarations& /*tools*/) {
  return {{"[TOOL_CALLS][", marked_json_call},
          {"[TOOL_CALLS] [", marked_json_call},
          {"[TOOL_CALLS]", marked_json_call},
          {",", marked_json_call, Sign::Where::after_call},
          {"]", nullptr, Sign::Where::after_call}};
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return json_call_rule(rules, name, arguments, "arguments");
}

class NamedReader : public CallReader {
 public:
  Progress read(Input& input, Events& events) override {
    if (!begun_) {
      Input header;
      if (input.take_header(kArguments, header.text) == Match::undecided) return Progress::more;
      // [CALL_ID] and an id may follow the name.
      header.skip_space();
      const std::string_view name = header.text.substr(0, header.text.find_first_of("[ \n"));
      if (name.empty()) return Progress::not_a_call;
      events.begin_call(name);
      begun_ = true;
    }
    return arguments_.read(input, events);
  }

 private:
  bool begun_ = false;
  ArgumentsReader arguments_;
};

std::vector<Sign> named_signs(const Declarations& /*tools*/) {
  return {{std::string(kCalls), [] { return std::make_unique<NamedReader>(); }}};
}

Rule named_call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence(
      {rules.markup(kCalls), rules.literal(name), rules.markup(kArguments), arguments});
}

}  // namespace

const Convention kMistralArgs{
    .recognizes =
        [](std::string_view source) { return recognizes(source) && mentions(source, kArguments); },
    .marker = kCalls,
    .signs = named_signs,
    .call_rule = named_call_rule,
    .between_calls = ""};

const Convention kMistral{.recognizes = recognizes,
                          .marker = kCalls,
                          .signs = signs,
                          .call_rule = call_rule,
                          .before_calls = "[TOOL_CALLS][",
                          .between_calls = ", ",
                          .after_calls = "]"};

}  // namespace tensai
