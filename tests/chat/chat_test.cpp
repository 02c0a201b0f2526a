#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "host/text/chat/chat_template.hpp"
#include "tests/jinja/marks.hpp"
#include "tests/support/errors.hpp"

namespace tensai {
namespace {

using test::error_of;
using testing::HasSubstr;
using testing::MatchesRegex;

ChatTemplate load(std::string_view source) {
  return {source, {.origin = "test.jinja", .bos_token = "<s>", .eos_token = "</s>"}};
}

MarkedText render(std::string_view source, std::string_view body) {
  return load(source).render(ChatRequest::parse(body));
}

std::string body_with(std::string_view messages, std::string_view more = "") {
  return text(R"({"messages": [)", messages, "]", more.empty() ? "" : ", ", more, "}");
}

std::string prompt(std::string_view source, std::string_view messages, std::string_view more = "") {
  return render(source, body_with(messages, more)).text;
}

std::string say(std::string_view role, std::string_view content) {
  return text(R"({"role": ")", role, R"(", "content": ")", content, R"("})");
}

std::string call(std::string_view arguments, std::string_view more = R"("content": null)") {
  return text(R"({"role": "assistant", )", more, R"(, "tool_calls": [{"id": "call_0123456789", )",
              R"("type": "function", "function": {"name": "f", "arguments": )", arguments, "}}]}");
}

std::string each_message(std::string_view body) {
  return text("{% for m in messages %}", body, "{% endfor %}");
}

std::string each_call(std::string_view body) {
  return each_message(text("{% for c in m.tool_calls %}", body, "{% endfor %}"));
}

std::string rejecting(std::string_view condition, std::string_view body) {
  return each_message(
      text("{% if ", condition, " %}{{ raise_exception('Not so.') }}{% endif %}", body));
}

constexpr const char* kTurn = "[{{ m.role }}:{{ m.content }}]";

TEST(Request, GivesTheTemplateItsInputs) {
  const char* source =
      "{{ [bos_token, eos_token, add_generation_prompt, tools, documents] }}"
      "{{ reasoning_effort }}{{ extra }}";
  EXPECT_EQ(prompt(source, say("user", ""), R"("tools": null, "model": "x")"),
            "['<s>', '</s>', True, None, None]");
  EXPECT_EQ(prompt(source, say("user", ""), R"(
      "add_generation_prompt": false, "reasoning_effort": "low", "tools": [{"z": 1, "a": 2}],
      "chat_template_kwargs": {"bos_token": "B", "eos_token": "", "extra": 1.0})"),
            "['B', '', False, [{'z': 1, 'a': 2}], None]low1.0");
}

TEST(Request, AnEffortOfNoneTurnsThinkingOff) {
  EXPECT_EQ(prompt("{{ enable_thinking }}{{ reasoning_effort }}", say("user", ""),
                   R"("reasoning_effort": "none")"),
            "False");
}

TEST(Request, CanBeAListOfMessages) {
  const ChatTemplate chat = load(each_message(kTurn) + "{{ enable_thinking }}");
  const std::vector<ChatMessage> messages{{"system", "a"}, {"user", "cut \xE2\x82"}};
  EXPECT_EQ(test::show_marks(chat.render(ChatRequest(messages))),
            "[system:«a»][user:«cut \xE2\x82»]");
  EXPECT_THAT(chat.render(ChatRequest(messages, false)).text, testing::EndsWith("]False"));
}

TEST(Request, ErrorsNameTheField) {
  const std::string user = say("user", "a");
  const std::pair<std::string, const char*> cases[] = {
      {"{\n\"messages\": [,", "request body: malformed JSON: parse error at line 2"},
      {"[]", "request body: expected an object, found a list"},
      {"{}", "messages: expected a list, found nothing"},
      {body_with(""), "messages: expected at least one message"},
      {body_with(user + ", 1"), "messages[1]: expected an object, found an integer"},
      {body_with(R"({"role": null})"), "messages[0].role: expected a string, found null"},
      {body_with(R"({"role": "user", "content": 1})"), "messages[0].content: expected a string"},
      {body_with(R"({"role": "user", "content": [{"type": "image_url"}]})"),
       "messages[0].content[0].type: only 'text' parts are supported, found 'image_url'"},
      {body_with(R"({"role": "user", "content": [{"type": "text"}]})"),
       "content[0].text: expected"},
      {body_with(R"({"role": "assistant", "tool_calls": [{}]})"), "tool_calls[0].function.name"},
      {body_with(call("1")), "tool_calls[0].function.arguments: expected a string or an object"},
      {body_with(user, R"("tools": ["f"])"), "tools[0]: expected an object"},
      {body_with(user, R"("add_generation_prompt": "no")"), "expected true or false"},
      {body_with(user, R"("chat_template_kwargs": {"messages": []})"), "at the top level"},
      {std::string(100'000, '['), "request body: JSON is nested over 128 levels deep"},
  };
  for (const auto& [body, message] : cases) {
    EXPECT_THAT(error_of([&] { ChatRequest::parse(body); }), HasSubstr(message));
  }
}

TEST(Provenance, OnlyKnownRolesCanSpellAControlToken) {
  EXPECT_EQ(test::show_marks(render(each_message("{{ '<|' + m.role + '|>' + m.content }}"),
                                    body_with(say("user", "user") + "," + say("end", "a")))),
            "<|user|>«user»<|«end»|>«a»");
}

TEST(Provenance, ARequestCannotPassOffOtherTokensAsBosOrEos) {
  const std::string body = body_with(
      say("user", ""), R"("chat_template_kwargs": {"bos_token": "</s>", "eos_token": "<|x|>"})");
  EXPECT_EQ(test::show_marks(render("{{ bos_token }}{{ eos_token }}", body)), "</s>«<|x|>»");
}

TEST(Shapes, ArgumentsTakeTheFormThatTheTemplateReads) {
  const std::string as_string = call(R"("{\"b\":1,\"a\":\"x\"}")");
  const std::string as_mapping = call(R"({"b": 1, "a": "x"})");
  const std::string iterates =
      each_call("{% for k, v in c.function.arguments|items %}{{ k }}={{ v }};{% endfor %}");
  const std::string dumps = each_call("{{ c.function.arguments|tojson }}");
  const std::string prints = each_call("{{ c.function.arguments }}");
  const std::string adds = each_call("{{ '' + c.function.arguments }}");
  const std::string either =
      each_call("{% set a = c.function.arguments %}{{ a if a is string else a|tojson }}");
  EXPECT_EQ(prompt(iterates, as_string), "b=1;a=x;");
  EXPECT_EQ(prompt(dumps, as_string), R"({"b": 1, "a": "x"})");
  EXPECT_EQ(prompt(dumps, call(R"("")")), "{}");
  EXPECT_EQ(prompt(prints, as_mapping), R"({"b": 1, "a": "x"})");
  EXPECT_EQ(prompt(adds, as_mapping), R"({"b": 1, "a": "x"})");
  EXPECT_EQ(prompt(either, as_string), R"({"b":1,"a":"x"})");
  EXPECT_EQ(prompt(either, call(R"("{cut")")), "{cut");
  EXPECT_EQ(prompt(dumps, call(R"("{cut")")), R"({"INVALID_JSON": "{cut"})");
  EXPECT_EQ(prompt(iterates, call(R"("[1]")")), "INVALID_JSON=[1];");
}

TEST(Shapes, NullContentStaysOnlyWhereTheTemplateExpectsIt) {
  EXPECT_EQ(prompt(each_message(kTurn), call("{}")), "[assistant:]");
  EXPECT_EQ(prompt(each_message("{{ '>' + m.content }}"), call("{}")), ">");
  EXPECT_EQ(prompt(each_message("{{ m.content is none }}"), call("{}")), "True");
}

TEST(Shapes, ReasoningArrivesUnderTheNameThatTheTemplateReads) {
  for (const char* sent : {"reasoning", "reasoning_content"}) {
    for (const char* read : {"reasoning", "reasoning_content", "thinking"}) {
      EXPECT_EQ(prompt(each_message(text("{{ m.", read, " }}")),
                       call("{}", text('"', sent, R"(": "Hm.")"))),
                "Hm.");
    }
  }
  EXPECT_EQ(prompt(rejecting("m.content and m.thinking", "{{ m.content }}{{ m.thinking }}"),
                   call("{}", R"("content": "Yes.", "reasoning": "Hm.")")),
            "Yes.");
}

TEST(Shapes, NoInstructionIsLostOrMoved) {
  const std::string history =
      text(say("system", "a"), ",", say("developer", "b"), ",", say("user", "c"), ",",
           say("assistant", "d"), ",", say("system", "e"));
  const auto only = [](std::string_view condition) {
    return each_message(text("{% if ", condition, " %}", kTurn, "{% endif %}"));
  };
  const std::string turns = only("m.role in ['user', 'assistant']");
  EXPECT_EQ(prompt(only("m.role == 'system' and loop.first") + turns, history),
            "[system:a\n\nb][user:c][assistant:d][user:e]");
  EXPECT_EQ(prompt(only("m.role == 'system'") + turns, history),
            "[system:a][system:b][user:c][assistant:d][user:e]");
  EXPECT_EQ(prompt(turns, history), "[user:a\n\nb\n\nc][assistant:d][user:e]");
}

TEST(Repairs, ATemplateThatInsistsOnReasoningGetsAnEmptyOne) {
  const std::string source =
      rejecting("m.role == 'assistant' and m.reasoning_content is not string",
                "({{ m.reasoning_content }}){% for c in m.tool_calls %}{{ "
                "c.function.arguments.values()|join }}{% endfor %}");
  EXPECT_EQ(
      prompt(source, say("assistant", "") + "," + call(R"("{\"k\": 1}")", R"("reasoning": "Hm.")")),
      "()(Hm.)1");
}

TEST(Repairs, LeaveAnAcceptedHistoryAlone) {
  EXPECT_EQ(prompt(each_message(kTurn), say("user", "a") + "," + say("user", "b") + "," +
                                            say("system", "c") + "," + say("developer", "d")),
            "[user:a][user:b][system:c][developer:d]");
}

TEST(Repairs, ChangeOnlyWhatTheTemplateObjectsTo) {
  const std::string history = say("system", "a") + "," + say("user", "b") + "," + say("user", "c") +
                              "," + say("system", "d");
  EXPECT_EQ(prompt(rejecting("m.role == 'system' and not loop.first", kTurn), history),
            "[system:a][user:b][user:c][user:d]");
  EXPECT_EQ(prompt(rejecting("not loop.first and m.role == loop.previtem.role", kTurn), history),
            "[system:a][user:b\n\nc][system:d]");
  EXPECT_EQ(prompt(rejecting("m.role == 'system'", kTurn), history),
            "[user:a\n\nb][user:c][user:d]");
}

TEST(Repairs, ACallAndItsResultGetTheSameShortId) {
  const std::string source =
      each_call("{{ c.id }} ") +
      rejecting("m.role == 'tool' and m.tool_call_id|length != 9", "{{ m.tool_call_id }}");
  const std::string ids =
      prompt(source, call("{}") +
                         R"(, {"role": "tool", "content": "", "tool_call_id": "call_0123456789"})");
  ASSERT_THAT(ids, MatchesRegex("[a-zA-Z0-9]{9} [a-zA-Z0-9]{9}"));
  EXPECT_EQ(ids.substr(0, 9), ids.substr(10));
}

TEST(Repairs, WithOneCallATurnEachResultStaysWithItsCall) {
  const std::string source =
      rejecting("m.tool_calls and m.tool_calls|length > 1",
                "[{% for c in m.tool_calls %}{{ c.function.name }}{{ c.function.arguments|tojson }}"
                "{% endfor %}{{ m.content or '' }}]");
  const std::string history = R"({"role": "assistant", "tool_calls": [
      {"id": "1", "function": {"name": "a", "arguments": {}}},
      {"id": "2", "function": {"name": "b", "arguments": {}}},
      {"id": "3", "function": {"name": "c", "arguments": {}}}]},
      {"role": "tool", "tool_call_id": "2", "content": "B"},
      {"role": "tool", "tool_call_id": "lost", "content": "A"})";
  const auto spell = [](auto) { return MarkedText{"unused"}; };
  EXPECT_EQ(load(source).render(ChatRequest::parse(body_with(history)), spell).text,
            "[a{}][A][b{}][B][c{}]");
}

TEST(Repairs, ToolsGetWhatTheTemplateTakesForGranted) {
  const char* source =
      "{% for t in tools %}{{ t.function.name + t.function.description }}("
      "{% for p in t.function.parameters.properties.values() %}{{ p.type + '?' * p.nullable }}"
      "{% endfor %}){% endfor %}";
  EXPECT_EQ(prompt(source, say("user", "")), "");
  EXPECT_EQ(prompt(source, say("user", ""), R"("tools": [{"function": {"name": "f"}}, {"function":
      {"name": "g", "parameters": {"properties": {"a": {"type": ["null", "string"]}}}}}])"),
            "f()g(string?)");
}

TEST(Repairs, NullFieldsCountAsAbsent) {
  EXPECT_EQ(prompt(rejecting("'tool_calls' in m or 'name' in m", kTurn),
                   R"({"role": "assistant", "content": "a", "tool_calls": null, "name": null})"),
            "[assistant:a]");
}

TEST(Repairs, OtherwiseTheTemplatesMessageIsTheError) {
  EXPECT_EQ(error_of([] { prompt(rejecting("m.role == 'tool'", kTurn), say("tool", "a")); }),
            "test.jinja, line 1: Not so.");
}

TEST(Repairs, AreNotTriedAfterALimit) {
  const char* source = "{{ range(10**9) if tools is none }}";
  EXPECT_THAT(error_of([&] { prompt(source, say("user", "")); }), HasSubstr("passed the limit"));
}

TEST(Template, RendersFromSeveralThreads) {
  const ChatTemplate chat = load(each_message("{{ '<' + m.content + '>' }}"));
  const ChatRequest request({{"user", "a"}, {"assistant", "b"}});
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 500; ++i) right += chat.render(request).text == "<a><b>" ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_EQ(right, 2000);
}

}  // namespace
}  // namespace tensai
