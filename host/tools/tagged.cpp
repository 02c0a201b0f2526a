// The conventions that put each argument's text between tags, and leave its type to the schema.
//
// Qwen XML:          K2 Horizon:
// <tool_call>        <ifm|tool_calls>
// <function=f>       <ifm|tool_call>f
// <parameter=k>      <ifm|arg_key>k</ifm|arg_key>
// v                  <ifm|arg_value>v</ifm|arg_value>
// </parameter>       </ifm|tool_call>
// </function>        </ifm|tool_calls>
// </tool_call>
#include <algorithm>
#include <utility>

#include "host/constraint/spelling.hpp"
#include "host/support/fail.hpp"
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

struct Tags {
  std::string_view open, close;  // around one function or several
  std::string_view function_open, name_close, function_close;
  std::string_view key_open, key_close;
  std::string_view value_open, value_close;
  bool pads_values = false;  // with a line end on each side
};

// The types that each parameter's text is read as if it can be. Otherwise it is a string.
class ParameterTypes {
 public:
  explicit ParameterTypes(std::string_view parameters) : parameters_(parameters) {}

  Types of(const std::string& key) {
    const Types types = declared(key);
    if (types == kAnyType || types == 0) return kArrayType | kObjectType;
    return (types & kStringType) != 0 ? types & ~kStringType : kAnyType;
  }

 private:
  Types declared(const std::string& key) {
    try {
      if (!parameters_.empty()) schema_.emplace(std::exchange(parameters_, {}), effort_);
      return schema_ ? schema_->types(schema_->property(schema_->root(), key)) : kAnyType;
    } catch (const Error&) {
      return kAnyType;  // a faulty schema says nothing, and the reply must not be lost for it
    }
  }

  std::string_view parameters_;  // until they are parsed
  Effort effort_;
  std::optional<Schema> schema_;
};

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

class TaggedReader : public CallReader {
 public:
  TaggedReader(const Tags& tags, const Declarations& tools, bool marked)
      : tags_(tags), tools_(tools), marked_(marked) {}

  Progress read(Input& input, Events& events) override {
    if (state_ == State::function) {
      const Match match = read_tag(input, tags_.function_open, tags_.name_close);
      if (match == Match::undecided) return Progress::more;
      const auto tool = tools_.find(name_);
      const bool is_declared = tool != tools_.end();
      const bool is_word = !name_.empty() && name_.find_first_of("<{") == std::string::npos;
      if (match == Match::no || !(is_declared || (marked_ && is_word))) return Progress::not_a_call;
      parameter_types_.emplace(is_declared ? std::string_view(tool->second) : "");
      events.begin_call(name_);
      events.arguments("{");
      state_ = State::between;
    }
    while (state_ == State::between || read_value(input, events)) {
      const Match key = read_tag(input, tags_.key_open, tags_.key_close, tags_.value_open);
      if (key == Match::undecided) break;
      if (key == Match::no) {
        const Match closer = input.take(tags_.function_close);
        if (closer == Match::undecided) break;
        if (closer == Match::yes || !input.cut_short) events.arguments("}");
        return Progress::done;
      }
      events.arguments(fmt::format("{}\"{}\": ", std::exchange(comma_, ", "), json_escape(name_)));
      types_ = parameter_types_->of(name_);
      state_ = tags_.pads_values ? State::line_end : State::gathering;
    }
    return Progress::more;
  }

 private:
  enum class State { function, between, line_end, gathering, streaming };

  // Reads the text between two tags into name_, and then goes past the next `then`.
  Match read_tag(Input& input, std::string_view open, std::string_view close,
                 std::string_view then = {}) {
    input.skip_space();
    Input rest = input;
    std::string_view name;
    std::string_view skipped;
    Match match = rest.take(open);
    if (match == Match::yes) match = rest.take_header(close, name);
    if (match == Match::yes) match = rest.take_header(then, skipped);
    if (match != Match::yes) return match;
    if (mentions(name, "\n")) return Match::no;
    name_ = name;
    input = rest;
    return Match::yes;
  }

  // Moves to value_ what is surely part of it, and says whether its closing tag has come.
  bool take_value(Input& input) {
    searched_ += Input{input.text.substr(searched_), input.ended}.before(tags_.value_close);
    const bool closed = input.text.substr(searched_).starts_with(tags_.value_close);
    std::string_view text = input.text.substr(0, searched_);
    if (tags_.pads_values && text.ends_with('\n') && (closed || !input.ended))
      text.remove_suffix(1);
    if (!closed) text = text.substr(0, before_outer_tag(input));
    value_ += text;
    searched_ -= input.take_bytes(closed ? searched_ : text.size()).size();
    if (closed) input.take(tags_.value_close);
    return closed;
  }

  // These end a value only if its own closing tag never comes.
  size_t before_outer_tag(const Input& input) const {
    const std::string function = fmt::format("\n{}", tags_.function_close);
    const std::string all = fmt::format("\n{}", tags_.close);
    if (input.text.starts_with(function) || input.text.starts_with(all)) return 0;
    return std::min(input.before(function), input.before(all));
  }

  // Says whether the value has ended.
  bool read_value(Input& input, Events& events) {
    if (state_ == State::line_end) {
      if (input.take("\n") == Match::undecided) return false;
      state_ = State::gathering;
    }
    const bool complete = take_value(input) || (input.ended && !input.cut_short);
    const std::string_view start = std::string_view(value_).substr(0, kMaxHeader);
    if (state_ == State::gathering && !may_become(start, types_)) {
      events.arguments("\"");
      state_ = State::streaming;
    }
    if (state_ == State::streaming) {
      events.arguments(json_escape(std::exchange(value_, {})) + (complete ? "\"" : ""));
    } else if (complete) {
      events.arguments(typed_json(std::exchange(value_, {}), types_));
    }
    if (!complete) return false;
    state_ = State::between;
    searched_ = 0;
    return true;
  }

  const Tags& tags_;
  const Declarations& tools_;
  bool marked_;
  State state_ = State::function;
  std::string name_;
  std::optional<ParameterTypes> parameter_types_;
  std::string_view comma_;
  Types types_ = 0;
  std::string value_;
  size_t searched_ = 0;  // how much of the input is known to lack the value's closing tag
};

std::vector<Sign> tagged_signs(const Tags& tags, const Declarations& tools) {
  const auto marked = [&] { return std::make_unique<TaggedReader>(tags, tools, true); };
  const auto unmarked = [&] { return std::make_unique<TaggedReader>(tags, tools, false); };
  const std::string function(tags.function_open);
  return {{std::string(tags.open), marked},
          {std::string(tags.close), nullptr, Sign::Where::after_call},
          {.text = function,
           .reader = marked,
           .where = Sign::Where::after_call,
           .is_part_of_call = true},
          {.text = function, .reader = unmarked, .is_part_of_call = true}};
}

constexpr Tags kQwenTags{.open = "<tool_call>",
                         .close = "</tool_call>",
                         .function_open = "<function=",
                         .name_close = ">",
                         .function_close = "</function>",
                         .key_open = "<parameter=",
                         .key_close = ">",
                         .value_close = "</parameter>",
                         .pads_values = true};

constexpr Tags kK2Tags{.open = "<ifm|tool_calls>",
                       .close = "</ifm|tool_calls>",
                       .function_open = "<ifm|tool_call>",
                       .name_close = "\n",
                       .function_close = "</ifm|tool_call>",
                       .key_open = "<ifm|arg_key>",
                       .key_close = "</ifm|arg_key>",
                       .value_open = "<ifm|arg_value>",
                       .value_close = "</ifm|arg_value>"};

template <const Tags& Spelled>
constexpr Notation kContainer{.terminator = Spelled.value_close};

template <const Tags& Spelled>
constexpr Notation kValue{.quote = "",
                          .terminator = Spelled.value_close,
                          .escapes = false,
                          .containers = &kContainer<Spelled>};

template <const Tags& Spelled>
constexpr Notation arguments_notation(std::string_view after_key, std::string_view after_value) {
  return {.object_open = "",
          .object_close = "",
          .key_open = Spelled.key_open,
          .key_close = after_key,
          .member_close = after_value,
          .comma = "",
          .bare_keys = true,
          .spaces = false,
          .members = &kValue<Spelled>};
}

constexpr Notation kQwenArguments = arguments_notation<kQwenTags>(">\n", "\n</parameter>\n");
constexpr Notation kK2Arguments =
    arguments_notation<kK2Tags>("</ifm|arg_key>\n<ifm|arg_value>", "</ifm|arg_value>\n");

Rule qwen_call(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence({rules.markup("<tool_call>\n<function="), rules.literal(name),
                         rules.literal(">\n"), arguments,
                         rules.markup("</function>\n</tool_call>")});
}

Rule k2_call(Rules& rules, std::string_view name, Rule arguments) {
  return rules.sequence({rules.markup(kK2Tags.function_open), rules.literal(name),
                         rules.literal("\n"), arguments, rules.markup(kK2Tags.function_close)});
}

}  // namespace

const Convention kQwenXml{
    .recognizes =
        [](std::string_view source) {
          return mentions(source, kQwenTags.function_open) && mentions(source, kQwenTags.key_open);
        },
    .marker = kQwenTags.open,
    .signs = [](const Declarations& tools) { return tagged_signs(kQwenTags, tools); },
    .calls_in_reasoning = true,
    .notation = &kQwenArguments,
    .call_rule = qwen_call,
    .between_calls = "\n"};

const Convention kK2Horizon{
    .recognizes = [](std::string_view source) { return mentions(source, kK2Tags.key_open); },
    .marker = kK2Tags.open,
    .signs = [](const Declarations& tools) { return tagged_signs(kK2Tags, tools); },
    .notation = &kK2Arguments,
    .call_rule = k2_call,
    .before_calls = "<ifm|tool_calls>\n",
    .between_calls = "\n",
    .after_calls = "\n</ifm|tool_calls>"};

}  // namespace tensai
