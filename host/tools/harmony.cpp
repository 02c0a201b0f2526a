// <|channel|>commentary to=functions.f <|constrain|>json<|message|>{"k": "v"}<|call|>
// The recipient may also stand before the channel.
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

constexpr std::string_view kMessage = "<|message|>";
constexpr size_t kMaxHeader = 512;

// Reads a message's header, and its body too unless that is for the user.
class MessageReader : public CallReader {
 public:
  Progress read(Input& input, Events& events) override {
    if (body_ == Body::not_yet) {
      const size_t size = input.before(kMessage);
      if (size > kMaxHeader) return Progress::not_a_call;
      if (!input.text.substr(size).starts_with(kMessage)) return Progress::more;
      read_header(input.take_bytes(size), events);
      input.take(kMessage);
    }
    if (body_ == Body::reasoning) {
      events.add(ReplyEvent::Kind::reasoning, input.take_bytes(input.before("<|end|>")));
      return input.ended || input.peek("<|end|>") == Match::yes ? Progress::done : Progress::more;
    }
    if (body_ == Body::content) return Progress::done;
    if (body_ == Body::before_arguments && !input.skip_space()) return Progress::more;
    body_ = Body::arguments;
    std::string json;
    const bool complete = scanner_.scan(input, json);
    events.arguments(json);
    return complete ? Progress::done : Progress::more;
  }

 private:
  enum class Body { not_yet, before_arguments, arguments, reasoning, content };

  void read_header(std::string_view header, Events& events) {
    const size_t recipient = header.find("to=");
    if (recipient == std::string_view::npos) {
      body_ = mentions(header, "analysis") ? Body::reasoning : Body::content;
      return;
    }
    Input name{header.substr(recipient + 3)};
    name.take("functions.");
    events.begin_call(name.text.substr(0, name.text.find_first_of(" <")));
    body_ = Body::before_arguments;
  }

  Body body_ = Body::not_yet;
  ValueScanner scanner_;
};

bool recognizes(std::string_view source) {
  return mentions(source, "<|channel|>") && mentions(source, "functions.");
}

std::vector<Sign> signs(const Declarations& /*tools*/) {
  const auto reader = [] { return std::make_unique<MessageReader>(); };
  return {{"<|start|>", reader},
          {"<|channel|>", reader},
          {.text = "to=functions.",
           .reader = reader,
           .where = Sign::Where::first,
           .is_part_of_call = true},
          {"<|end|>"},
          {"<|call|>"}};
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence({rules.markup("<|channel|>commentary to=functions."), rules.literal(name),
                         rules.markup(" <|constrain|>json<|message|>"), arguments});
}

}  // namespace

const Convention kHarmony{.recognizes = recognizes,
                          .marker = "<|channel|>",
                          .signs = signs,
                          .start = Convention::Start::own_message,
                          .call_rule = call_rule};

}  // namespace tensai
