// <|channel|>commentary to=functions.f <|constrain|>json<|message|>{"k": "v"}<|call|>
// The recipient may also stand before the channel.
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

constexpr std::string_view kMessage = "<|message|>";

// Reads a message's header, and its body too unless that is for the user.
class MessageReader : public CallReader {
 public:
  Progress read(Input& input, Events& events) override {
    if (body_ == Body::not_yet) {
      std::string_view header;
      const Match match = input.take_header(kMessage, header);
      if (match == Match::undecided) return Progress::more;
      if (match == Match::no || !read_header(header, events)) return Progress::not_a_call;
    }
    if (body_ == Body::reasoning) {
      events.add(ReplyEvent::Kind::reasoning, input.take_bytes(input.before("<|end|>")));
      return input.ended || input.peek("<|end|>") == Match::yes ? Progress::done : Progress::more;
    }
    return body_ == Body::content ? Progress::done : arguments_.read(input, events);
  }

 private:
  enum class Body { not_yet, arguments, reasoning, content };

  // False if its recipient has no name.
  bool read_header(std::string_view header, Events& events) {
    const size_t recipient = header.find("to=");
    if (recipient == std::string_view::npos) {
      body_ = mentions(header, "analysis") ? Body::reasoning : Body::content;
      return true;
    }
    Input rest{header.substr(recipient + 3)};
    rest.take("functions.");
    const std::string_view name = rest.text.substr(0, rest.text.find_first_of(" <"));
    if (name.empty()) return false;
    events.begin_call(name);
    body_ = Body::arguments;
    return true;
  }

  Body body_ = Body::not_yet;
  ArgumentsReader arguments_;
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
