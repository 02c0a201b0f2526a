// <tool_call>
// <function=f>
// <parameter=k>
// v
// </parameter>
// </function>
// </tool_call>
#include <algorithm>
#include <utility>

#include "host/constraint/spelling.hpp"
#include "host/support/fail.hpp"
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

constexpr Notation kValue{.quote = "", .terminator = "</parameter>", .containers = &kJson};
constexpr Notation kParameters{.object_open = "",
                               .object_close = "",
                               .key_open = "<parameter=",
                               .key_close = ">\n",
                               .member_close = "\n</parameter>\n",
                               .comma = "",
                               .bare_keys = true,
                               .spaces = false,
                               .members = &kValue};

// The types that a parameter's text is read as if it can be. Otherwise it is a string.
Types types_of(const std::string& parameters, const std::string& key) {
  Types types = kAnyType;
  try {
    Schema schema(parameters);
    types = schema.types(schema.property(schema.root(), key));
  } catch (const Error&) {
    types = kAnyType;  // a faulty schema says nothing, and the reply must not be lost for it
  }
  if (types == kAnyType || types == 0) return kArrayType | kObjectType;
  return (types & kStringType) != 0 ? types & ~kStringType : kAnyType;
}

// Whether text that starts so may yet prove to be a value of these types.
bool may_become(std::string_view start, Types types) {
  Input input{start};
  if (!input.skip_space()) return types != 0;
  const char first = input.text[0];
  if (types == kAnyType) return true;
  if (first == '{' || first == '[') return (types & (kArrayType | kObjectType)) != 0;
  if (first == '-' || (first >= '0' && first <= '9')) return (types & kIntegerType) != 0;
  const bool is_short = input.text.find_last_not_of(kWhiteSpace) < std::string_view("false").size();
  return is_short && (types & (kNullType | kBooleanType)) != 0;
}

class XmlReader : public CallReader {
 public:
  XmlReader(const Declarations& tools, bool marked) : tools_(tools), marked_(marked) {}

  Progress read(Input& input, Events& events) override {
    if (state_ == State::function) {
      if (read_tag(input, "<function=") == Match::undecided) return Progress::more;
      const auto tool = tools_.find(name_);
      if (name_.empty() || (!marked_ && tool == tools_.end())) return Progress::not_a_call;
      if (tool != tools_.end()) parameters_ = tool->second;
      events.begin_call(name_);
      events.arguments("{");
      state_ = State::between;
    }
    while (state_ == State::between || read_value(input, events)) {
      const Match parameter = read_tag(input, "<parameter=");
      if (parameter == Match::undecided) break;
      if (parameter == Match::no) {
        const Match closer = input.take("</function>");
        if (closer == Match::undecided) break;
        if (closer == Match::yes || !input.cut_short) events.arguments("}");
        return Progress::done;
      }
      events.arguments(fmt::format("{}\"{}\": ", std::exchange(comma_, ", "), json_escape(name_)));
      types_ = types_of(parameters_, name_);
      state_ = State::line_end;
    }
    return Progress::more;
  }

 private:
  enum class State { function, between, line_end, gathering, streaming };

  // Reads <kind=name> into name_.
  Match read_tag(Input& input, std::string_view opening) {
    input.skip_space();
    Input tag = input;
    if (const Match match = tag.take(opening); match != Match::yes) return match;
    const auto name = tag.take_until(">\n");
    if (!name) return input.ended ? Match::no : Match::undecided;
    if (tag.take(">") != Match::yes) return Match::no;
    name_ = *name;
    input = tag;
    return Match::yes;
  }

  // Says whether the value has ended.
  bool read_value(Input& input, Events& events) {
    if (state_ == State::line_end) {
      if (input.take("\n") == Match::undecided) return false;
      state_ = State::gathering;
    }
    size_t size = std::min(input.before("\n</parameter>"), input.before("</parameter>"));
    Input after{input.text.substr(size), true};
    after.take("\n");
    const bool closed = after.take("</parameter>") == Match::yes;
    // These end the value only if its own closing tag never comes.
    if (!closed)
      size = std::min({size, input.before("\n</function>"), input.before("\n</tool_call>")});
    value_ += input.take_bytes(size);
    if (closed) input.text = after.text;

    const bool complete = closed || (input.ended && !input.cut_short);
    if (state_ == State::gathering && !may_become(value_, types_)) {
      events.arguments("\"");
      state_ = State::streaming;
    }
    if (state_ == State::streaming) {
      events.arguments(json_escape(std::exchange(value_, {})) + (complete ? "\"" : ""));
    } else if (complete) {
      events.arguments(typed_json(std::exchange(value_, {}), types_));
    }
    if (complete) state_ = State::between;
    return complete;
  }

  const Declarations& tools_;
  bool marked_;
  State state_ = State::function;
  std::string name_;
  std::string parameters_ = "{}";
  std::string_view comma_;
  Types types_ = 0;
  std::string value_;
};

bool recognizes(std::string_view source) {
  return mentions(source, "<function=") && mentions(source, "<parameter=");
}

std::vector<Sign> signs(const Declarations& tools) {
  return {{"<tool_call>", [&] { return std::make_unique<XmlReader>(tools, true); }},
          {"</tool_call>", nullptr, Sign::Where::after_call},
          {.text = "<function=",
           .reader = [&] { return std::make_unique<XmlReader>(tools, false); },
           .is_part_of_call = true}};
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence({rules.markup("<tool_call>\n<function="), rules.literal(name),
                         rules.literal(">\n"), arguments,
                         rules.markup("</function>\n</tool_call>")});
}

}  // namespace

const Convention kQwenXml{.recognizes = recognizes,
                          .marker = "<tool_call>",
                          .signs = signs,
                          .calls_in_reasoning = true,
                          .notation = &kParameters,
                          .call_rule = call_rule,
                          .between_calls = "\n"};

}  // namespace tensai
