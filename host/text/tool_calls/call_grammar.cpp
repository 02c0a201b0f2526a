#include "host/core/support/fail.hpp"
#include "host/text/constraint/compiler.hpp"
#include "host/text/tool_calls/pattern.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {
namespace {

using Shape = Convention::Shape;

constexpr size_t kMaxForcedTools = 512;

// How a convention spells arguments. It borrows from that, and its parts point to each other.
class ArgumentsNotation {
 public:
  explicit ArgumentsNotation(const Convention& convention) {
    if (convention.shape != Shape::tagged && convention.shape != Shape::literal) return;
    const std::string_view brackets = convention.brackets;
    arguments_ = {.object_open = brackets.substr(0, 1),
                  .object_close = brackets.substr(brackets.size() / 2),
                  .key_open = convention.key_open,
                  .key_close = convention.key_close,
                  .member_close = convention.value_close,
                  .comma = convention.comma,
                  .bare_keys = true,
                  .spaces = false,
                  .members = &value_};
    if (convention.shape == Shape::tagged) {
      container_.terminator = trimmed(convention.value_close);
      value_ = {.quote = "",
                .terminator = container_.terminator,
                .escapes = false,
                .containers = &container_};
    } else if (is_marker(convention.quote)) {
      arguments_.quote = arguments_.terminator = convention.quote;
      arguments_.escapes = false;
      arguments_.sorted_keys = convention.sorts_keys;
      arguments_.members = nullptr;
    }
  }
  ArgumentsNotation(const ArgumentsNotation&) = delete;
  ArgumentsNotation& operator=(const ArgumentsNotation&) = delete;

  const Notation& get() const { return arguments_; }

 private:
  Notation arguments_, value_, container_;
};

Rule arguments_rule(Rules& rules, const Notation& notation, const Tool& tool, bool or_text) {
  const std::string origin = fmt::format("the parameters of tool \"{}\"", tool.name);
  const auto compile = [&](std::string_view schema) {
    return compile_schema(rules, schema, origin, notation, kObjectType);
  };
  if (or_text && !tool.strict) return compile("{}");
  try {
    // A tool that says nothing of its parameters has none.
    return compile(tool.parameters == "{}" ? R"({"properties": {}})" : tool.parameters);
  } catch (const Error&) {
    // One loose tool's faulty schema must not make the others unusable.
    if (tool.strict) throw;
    return compile("{}");
  }
}

Rule pattern_rule(Rules& rules, std::string_view pattern, const std::string& name) {
  const size_t hole = pattern.find(kNameHole);
  if (hole == std::string_view::npos) return rules.markup(pattern);
  return rules.sequence({rules.markup(pattern.substr(0, hole)), rules.literal(name),
                         pattern_rule(rules, pattern.substr(hole + 1), name)});
}

// Any text that would not be read as a call.
void allow_text(const Convention& convention, Rules& rules) {
  const std::string marker = convention.marker();
  rules.answer = rules.text(marker);
  if (marker.empty()) {
    const Rule ascii = rules.byte(byte_range('!', '~') & ~bytes_of("{"));
    const Rule longer = rules.sequence({rules.byte(byte_range(0xC2, 0xF4)),
                                        rules.repeat(rules.byte(byte_range(0x80, 0xBF)), {1, 3})});
    rules.answer = rules.sequence({rules.choice({ascii, longer}), rules.answer});
  } else if (convention.shape != Shape::addressed) {
    rules.calls = rules.sequence({rules.answer, rules.calls});
  }
}

}  // namespace

Grammar call_grammar(const Convention& convention, const std::vector<Tool>& tools,
                     const CallOptions& options) {
  if (!options.name && tools.size() > kMaxForcedTools) {
    fail("a call can be forced among {} tools, not {}", kMaxForcedTools, tools.size());
  }
  Rules rules = options.or_answer ? options.or_answer->rules() : Rules();
  const ArgumentsNotation notation(convention);
  std::vector<Rule> each;
  for (const Tool& tool : tools) {
    if (options.name && tool.name != *options.name) continue;
    each.push_back(rules.sequence({pattern_rule(rules, convention.head, tool.name),
                                   arguments_rule(rules, notation.get(), tool, options.or_text),
                                   pattern_rule(rules, convention.tail, tool.name)}));
  }
  if (each.empty()) {
    if (options.name) fail("tool_choice names \"{}\", which is not among the tools", *options.name);
    fail("tool_choice requires a call, but there are no tools");
  }
  const Rule call = rules.choice(std::move(each));
  Rule more = kEmpty;
  if (options.parallel && !options.name && convention.between) {
    Rule between = rules.markup(*convention.between);
    if (trimmed(*convention.between).empty()) between = rules.one_of({*convention.between, "\n"});
    more = rules.repeat(rules.sequence({between, call}));
  }
  rules.calls =
      rules.sequence({rules.markup(convention.open), call, more, rules.markup(convention.close)});
  if (options.or_text) allow_text(convention, rules);
  return Grammar(std::move(rules));
}

}  // namespace tensai
