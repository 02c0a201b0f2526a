// A chat template, and after a byte 1 perhaps a request of its own.
#include <algorithm>

#include "host/text/chat/chat_template.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/jinja/cases.hpp"

namespace tensai::fuzz {
namespace {

// Stands for a control token's spelling: it has no case, and no filter makes it of something else.
constexpr std::string_view kTracer = "😀";

// It has every shape that is probed for.
constexpr std::string_view kDialogue = R"({"messages": [{"role": "developer", "content": "😀"},
  {"role": "user", "content": [{"type": "text", "text": " 😀 "}]},
  {"role": "assistant", "content": null, "reasoning": "😀", "tool_calls": [{"id": "😀",
   "function": {"name": "😀", "arguments": "{\"😀\": [\"😀\"]}"}}]},
  {"role": "tool", "tool_call_id": "😀", "content": {"😀": 1}}, {"role": "system", "content": "😀"},
  {"role": "assistant", "content": "", "tool_calls": []}, {"role": "😀", "content": ""}],
  "tools": [{"function": {"name": "😀", "parameters": {"type": ["null", "😀"]}}}]})";

const ChatRequest& usual_request() {
  static const ChatRequest request = ChatRequest::parse(
      R"({"messages": [{"role": "user", "content": "😀"}], "chat_template_kwargs": )" +
      test::case_variables() + "}");
  return request;
}

bool may_spell_tracer(std::string_view source) {
  const auto has = [&](std::string_view part) { return source.contains(part); };
  return has(kTracer) || has(R"(\u)") || has(R"(\U)");
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const auto& [source, fails] : test::template_cases()) {
    if (!fails) all.push_back(source);
  }
  const std::string picky = R"({% for m in messages %}<{{ m.role }}>
    {% if m.role == 'system' or loop.previtem and m.role == loop.previtem.role %}
    {{ raise_exception('No.') }}{% endif %}{{ m.content|trim }}{{ m.thinking }}
    {% for c in m.tool_calls %}{{ c.id[8] + c.function.arguments }}{% endfor %}{% endfor %})";
  for (const auto& source : {picky, test::read_file(test::source_path("serve/tools.jinja"))}) {
    all.push_back(text(source, '\1', kDialogue));
  }
  return all;
}

void exercise(std::string_view input) {
  const std::string_view source = input.substr(0, input.find('\1'));
  // Whatever is not charged to so small a budget shows as a hang or a large allocation.
  const ChatTemplate chat(source, {.origin = "fuzzed",
                                   .bos_token = "<s>",
                                   .now = 0,
                                   .budget = {.steps = 50'000, .mebibytes = 4}});
  const MarkedText prompt = chat.render(
      source == input ? usual_request() : ChatRequest::parse(input.substr(source.size() + 1)));

  std::string own = prompt.text;
  size_t reached = 0;
  for (const auto [begin, end] : prompt.plain) {
    require(reached <= begin && begin < end && end <= own.size(), "the marks are in order");
    own.replace(begin, end - begin, end - begin, ' ');
    reached = end;
  }
  require(may_spell_tracer(source) || !own.contains(kTracer),
          "the request's text never passes for the template's");
}

}  // namespace tensai::fuzz
