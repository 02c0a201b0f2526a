#include "host/tools/tools.hpp"

#include <random>

#include "host/constraint/compiler.hpp"
#include "host/support/fail.hpp"
#include "host/tools/convention.hpp"

namespace tensai {
namespace {

constexpr size_t kMaxForcedTools = 512;

Rule arguments_rule(Rules& rules, const Convention& convention, const Tool& tool, bool or_text) {
  const SchemaOptions options{fmt::format("the parameters of tool \"{}\"", tool.name), tool.strict};
  const auto compile = [&](std::string_view schema) {
    return compile_schema(rules, schema, options, *convention.notation, kObjectType);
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

// Any text that would not be read as a call.
void allow_text(const Convention& convention, Rules& rules) {
  rules.answer = rules.text(convention.marker);
  if (convention.start == Convention::Start::after_any_text) {
    rules.calls = rules.sequence({rules.answer, rules.calls});
  } else if (convention.start == Convention::Start::bare_json) {
    const Rule ascii = rules.byte(byte_range('!', '~') & ~bytes_of("{<"));
    const Rule longer = rules.sequence({rules.byte(byte_range(0xC2, 0xF4)),
                                        rules.repeat(rules.byte(byte_range(0x80, 0xBF)), {1, 3})});
    rules.answer = rules.sequence({rules.choice({ascii, longer}), rules.answer});
  }
}

}  // namespace

const Convention* find_convention(std::string_view chat_template, const CallMarkers& own) {
  if (!mentions(chat_template, "tools")) return nullptr;
  if (!own.opener.empty()) return &declared_convention(own);
  // The XML templates mention Hermes' tag too.
  for (const Convention* convention : {&kGemma4, &kHarmony, &kK2Horizon, &kQwenXml, &kHermes,
                                       &kMistralArgs, &kMistral, &kLlama3}) {
    if (convention->recognizes(chat_template)) return convention;
  }
  return nullptr;
}

std::string_view prompt_addition(const Convention& convention, std::string_view ending) {
  return ending.ends_with(convention.prompt_ending) ? convention.prompt_addition : "";
}

std::string make_call_id() {
  constexpr std::string_view kSymbols =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::random_device random;
  std::string id(9, ' ');
  for (char& symbol : id) symbol = kSymbols[random() % kSymbols.size()];
  return id;
}

Grammar call_grammar(const Convention& convention, const std::vector<Tool>& tools,
                     const CallOptions& options) {
  if (!options.name && tools.size() > kMaxForcedTools) {
    fail("a call can be forced among {} tools, not {}", kMaxForcedTools, tools.size());
  }
  Rules rules = options.or_answer ? options.or_answer->rules() : Rules();
  std::vector<Rule> each;
  for (const Tool& tool : tools) {
    if (options.name && tool.name != *options.name) continue;
    const Rule arguments = arguments_rule(rules, convention, tool, options.or_text);
    each.push_back(convention.call_rule(rules, tool.name, arguments));
  }
  if (each.empty()) {
    if (options.name) fail("tool_choice names \"{}\", which is not among the tools", *options.name);
    fail("tool_choice requires a call, but there are no tools");
  }
  const Rule call = rules.choice(std::move(each));
  Rule more = kEmpty;
  if (options.parallel && !options.name && convention.between_calls) {
    more = rules.repeat(rules.sequence({rules.literal(*convention.between_calls), call}));
  }
  rules.calls = rules.sequence(
      {rules.markup(convention.before_calls), call, more, rules.markup(convention.after_calls)});
  if (options.or_text) allow_text(convention, rules);
  return Grammar(std::move(rules));
}

}  // namespace tensai
