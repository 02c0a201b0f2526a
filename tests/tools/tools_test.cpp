#include "host/tools/tools.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "host/chat/chat_template.hpp"
#include "host/generate/reasoning.hpp"
#include "host/tools/convention.hpp"
#include "tests/support/files.hpp"

namespace tensai {
namespace {

using Json = nlohmann::json;
using Kind = ReplyEvent::Kind;
using Ending = CallParser::Ending;
using Calls = std::vector<std::pair<std::string, std::string>>;

const char* const kParameters = R"({"type": "object", "$defs": {"Code": {"type": "string"}},
  "properties": {
    "zip": {"$ref": "#/$defs/Code"}, "code": {"type": "string"}, "count": {"type": "integer"},
    "ratio": {"type": "number"}, "on": {"type": "boolean"}, "nested": {"type": "object"},
    "list": {"type": "array", "items": {"type": "string"}}, "untyped": {"description": "any"},
    "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}}})";
const std::vector<Tool> kTools = {{"f", kParameters}, {"now"}};

struct Parsed {
  std::string reasoning;
  std::string content;
  Calls calls;

  bool operator==(const Parsed&) const = default;

  void add(const std::vector<ReplyEvent>& events) {
    for (const auto& [kind, text, index] : events) {
      if (kind == Kind::reasoning) reasoning += text;
      if (kind == Kind::content) content += text;
      if (kind == Kind::call) calls.emplace_back(text, "");
      if (kind == Kind::arguments) calls.at(index).second += text;
      if (kind == Kind::call) {
        EXPECT_EQ(index, calls.size() - 1);
      }
    }
  }
};

void PrintTo(const Parsed& parsed, std::ostream* out) {
  *out << testing::PrintToString(std::tie(parsed.reasoning, parsed.content, parsed.calls));
}

struct Setting {
  const Convention& convention;
  std::string prompt;
  Ending ending = Ending::complete;
  std::vector<Tool> tools = kTools;
};

Parsed parse_pieces(const Setting& setting, const std::vector<std::string_view>& pieces) {
  ReasoningSplitter splitter({setting.prompt}, [](std::string_view) { return false; });
  CallParser parser(setting.convention, setting.tools);
  Parsed parsed;
  const auto push = [&](const ReplyText& text) {
    parsed.add(parser.push(text.reasoning, text.answer));
  };
  for (const std::string_view piece : pieces) push(splitter.push(piece));
  push(splitter.finish());
  parsed.add(parser.finish(setting.ending));
  EXPECT_EQ(parser.calls(), parsed.calls.size());
  return parsed;
}

// Also checks that it is the same cut in two anywhere, and a byte at a time.
Parsed parse(const Setting& setting, std::string_view reply) {
  Parsed whole = parse_pieces(setting, {reply});
  std::vector<std::string_view> bytes;
  for (size_t cut = 0; cut < reply.size() && !testing::Test::HasFailure(); ++cut) {
    EXPECT_EQ(parse_pieces(setting, {reply.substr(0, cut), reply.substr(cut)}), whole)
        << reply << " cut at " << cut;
    bytes.push_back(reply.substr(cut, 1));
  }
  if (bytes.size() == reply.size()) {
    EXPECT_EQ(parse_pieces(setting, bytes), whole) << reply;
  }
  return whole;
}

Parsed call(std::string arguments, std::string content = "") {
  return {.content = std::move(content), .calls = {{"f", std::move(arguments)}}};
}

void expect_text(const Convention& convention, const std::string& reply) {
  EXPECT_EQ(parse({convention}, reply), Parsed{.content = reply});
}

class RealTemplates : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::outside_data()) GTEST_SKIP() << "TENSAI_TEST_DATA is not set";
  }

  static std::string source(const std::string& name) {
    return test::read_file(*test::outside_data() / "templates" / (name + ".jinja"));
  }

  static MarkedText render(const std::string& name, const Json& messages, bool asks) {
    Json body{{"messages", messages}, {"add_generation_prompt", asks}};
    body["chat_template_kwargs"]["enable_thinking"] = true;
    for (const Tool& tool : kTools) {
      Json parameters = Json::parse(R"({"type": "object", "properties": {
          "code": {"type": "string", "description": "Text"}}})");
      body["tools"].push_back(
          {{"type", "function"},
           {"function", {{"name", tool.name}, {"description", "A"}, {"parameters", parameters}}}});
    }
    return ChatTemplate(source(name), {.origin = name}).render(ChatRequest::parse(body.dump()));
  }

  static Json turn(const Calls& calls) {
    Json message{{"role", "assistant"}, {"content", ""}, {"reasoning_content", "Let me see."}};
    for (const auto& [name, arguments] : calls) {
      message["tool_calls"].push_back({{"id", "123456789"},
                                       {"type", "function"},
                                       {"function", {{"name", name}, {"arguments", arguments}}}});
    }
    return message;
  }

  const Json question_{{"role", "user"}, {"content", "Go"}};
};

TEST_F(RealTemplates, TurnsParseBackToTheirCalls) {
  const Calls all = {{"f", R"({"zip": "02134", "code": "  if (a < b) {\n\t\"é😀\" \\n }\n\n",
      "count": -3, "ratio": 1.5, "on": false, "limit": null, "note": "12", "untyped": [1],
      "list": ["a,b", "</tool_call>", ""], "nested": {"a b": {"c": [true, {}]}}})"},
                     {"now", "{}"}};
  struct Case {
    std::string name;
    const Convention& convention;
    std::string end_token;
    bool shows_reasoning = false;
  };
  const Case cases[] = {{"Qwen-Qwen2.5-7B-Instruct", kHermes, "<|im_end|>"},
                        {"Qwen-Qwen3-0.6B", kHermes, "<|im_end|>", true},
                        {"NousResearch-Hermes-3-Llama-3.1-8B-tool_use", kHermes, "<|im_end|>"},
                        {"Qwen3-Coder", kQwenXml, "<|im_end|>"},
                        {"Qwen3.5-4B", kQwenXml, "<|im_end|>", true},
                        {"google-gemma-4-31B-it", kGemma4, "<|tool_response>", true},
                        {"openai-gpt-oss-120b", kHarmony, "<|call|>", true},
                        {"meta-llama-Llama-3.1-8B-Instruct", kLlama3, "<|eot_id|>"},
                        {"mistralai-Mistral-Nemo-Instruct-2407", kMistral, ""}};
  for (const auto& [name, convention, end_token, shows_reasoning] : cases) {
    SCOPED_TRACE(name);
    ASSERT_EQ(find_convention(source(name)), &convention);
    const Calls calls(all.begin(), convention.between_calls ? all.end() : all.begin() + 1);
    const std::string prompt = render(name, Json::array({question_}), true).text;
    const std::string text = render(name, {question_, turn(calls)}, false).text;
    ASSERT_THAT(text, testing::StartsWith(prompt));
    const Parsed parsed =
        parse({convention, prompt}, text.substr(0, text.rfind(end_token)).substr(prompt.size()));
    EXPECT_EQ(parsed.content, "");
    EXPECT_EQ(parsed.reasoning, shows_reasoning ? "Let me see." : "");
    ASSERT_EQ(parsed.calls.size(), calls.size());
    for (size_t i = 0; i < calls.size(); ++i) {
      EXPECT_EQ(parsed.calls[i].first, calls[i].first);
      EXPECT_EQ(Json::parse(parsed.calls[i].second), Json::parse(calls[i].second));
    }
  }
}

TEST_F(RealTemplates, OthersHaveNoConvention) {
  for (const char* name :
       {"google-gemma-2-2b-it", "microsoft-Phi-3.5-mini-instruct", "GLM-4.6",
        "HuggingFaceTB-SmolLM3-3B", "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B"}) {
    EXPECT_EQ(find_convention(source(name)), nullptr) << name;
  }
}

TEST_F(RealTemplates, GemmaThinksAfterAToolResult) {
  const auto completed = [](const Json& messages) {
    const std::string prompt = render("google-gemma-4-31B-it", messages, true).text;
    return prompt + std::string(prompt_addition(kGemma4, prompt));
  };
  const Json result{{"role", "tool"}, {"tool_call_id", "123456789"}, {"content", "noon"}};
  EXPECT_THAT(completed({question_, turn({{"now", "{}"}}), result}),
              testing::EndsWith("<tool_response|><|channel>thought\n"));
  EXPECT_THAT(completed(Json::array({question_})), testing::EndsWith("<|turn>model\n"));
}

TEST(Hermes, IsLenient) {
  for (const char* reply : {R"(<tool_call>{"name": "f", "arguments": {"a": 1}})",
                            R"(<tool_call>{"name": "f", "arguments": {"a": 1}</tool_call>)",
                            R"(<tool_call>{"arguments": {"a": 1}, "name": "f"}</tool_call>)",
                            R"(<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call>)",
                            R"( {"name": "f", "arguments": {"a": 1}} )",
                            "```json\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n```"}) {
    EXPECT_EQ(parse({kHermes}, reply), call(R"({"a": 1})")) << reply;
  }
  EXPECT_EQ(parse({kHermes}, "Sure.\n<tool_call>{\"name\": \"f\"}</tool_call>\nDone."),
            call("{}", "Sure.\nDone."));
  EXPECT_EQ(parse({kHermes}, "<tool_call>{\"name\": \"f\", \"arguments\": {\"a\": \"\n\"}}"),
            call(R"({"a": "\n"})"));
}

TEST(Hermes, IsNotTakenForOtherUsesOfItsTag) {
  for (const char* other : {"<arg_key>", "<tool_calls>", "<invoke name="}) {
    EXPECT_EQ(find_convention(std::string("tools <tool_call> ") + other), nullptr);
  }
}

TEST(Hermes, LeavesOtherTextAsItIs) {
  for (const char* reply :
       {"Use <tool_call> and </tool_call>. \n", "a <tool_", R"(<tool_call>{"name": 3}</tool_call>)",
        R"({"name": "g", "arguments": {}})", R"({"name": "f"})", "```json\n[1]\n```\n"}) {
    expect_text(kHermes, reply);
  }
  const std::string example = "```json\n{\"name\": \"now\", \"arguments\": {}}\n```";
  EXPECT_EQ(parse({kHermes}, example + R"(<tool_call>{"name": "f"})"), call("{}", example));
}

TEST(Hermes, ACallInReasoningCountsOnlyIfNoAnswerFollows) {
  const std::string thought = R"(So<tool_call>{"name": "f"}</tool_call>)";
  EXPECT_EQ(parse({kHermes, "<think>"}, thought), (Parsed{"So", "", {{"f", "{}"}}}));
  EXPECT_EQ(parse({kHermes, "<think>"}, thought + "</think>No."), (Parsed{thought, "No."}));
  EXPECT_EQ(parse({kHermes, "<think>", Ending::cut_short}, thought), Parsed{thought});
}

TEST(QwenXml, TypesValuesByTheSchema) {
  const auto value = [](const std::string& key, const std::string& text) {
    const std::string reply = "<function=f><parameter=" + key + ">\n" + text + "\n</parameter>";
    return Json::parse(parse({kQwenXml}, reply).calls.at(0).second).at(key);
  };
  EXPECT_EQ(value("code", "[1]"), "[1]");
  EXPECT_EQ(value("code", "a\n</function>\nb"), "a\n</function>\nb");
  EXPECT_EQ(value("code", ""), "");
  EXPECT_EQ(value("count", " 7 "), 7);
  EXPECT_EQ(value("count", "seven"), "seven");
  EXPECT_EQ(value("note", "null"), nullptr);
  EXPECT_EQ(value("note", "null and void"), "null and void");
  EXPECT_EQ(value("untyped", "7"), "7");
  EXPECT_EQ(value("untyped", "[7"), "[7");
  EXPECT_EQ(value("undeclared", "[7]"), Json::array({7}));
}

TEST(QwenXml, IsLenient) {
  for (const std::string ending : {"", "</parameter>", "\n</function>\n</tool_call>"}) {
    EXPECT_EQ(parse({kQwenXml}, "<tool_call>\n<function=f>\n<parameter=code>\nx" + ending),
              call(R"({"code": "x"})"));
  }
  expect_text(kQwenXml, "<tool_call> or <function=g>");
}

TEST(QwenXml, TextThatOnlyStartsAsJsonIsAString) {
  using namespace std::string_literals;
  for (const std::string& text : {"\uFEFF1"s, "1\0002"s}) {
    const Parsed parsed = parse({kQwenXml}, "<function=f><parameter=count>" + text);
    EXPECT_EQ(Json::parse(parsed.calls.at(0).second).at("count"), text);
  }
}

TEST(K2Horizon, ReadsABlockOfCallsWithOrWithoutTypes) {
  ASSERT_EQ(find_convention("tools <ifm|arg_key>"), &kK2Horizon);
  const Parsed both{.content = "So.",
                    .calls = {{"f", R"({"zip": "\n02134\n", "count": 2})"}, {"now", "{}"}}};
  EXPECT_EQ(parse({kK2Horizon},
                  "So.<ifm|tool_calls>\n<ifm|tool_call>f\n"
                  "<ifm|arg_key>zip</ifm|arg_key>\n<ifm|arg_value>\n02134\n</ifm|arg_value>\n"
                  "<ifm|arg_key>count</ifm|arg_key>\n<ifm|arg_type>integer</ifm|arg_type>\n"
                  "<ifm|arg_value>2</ifm|arg_value>\n</ifm|tool_call>\n"
                  "<ifm|tool_call>now\n</ifm|tool_call>\n</ifm|tool_calls>"),
            both);
}

TEST(Gemma4, IsLenient) {
  for (const char* reply : {R"(<|tool_call>call:f{a:<|"|>x<|"|>}<tool_call|>I made it up.)",
                            R"(<|tool_call>call:f{ "a": "x" })", "<|tool_call>f{a:x<tool_call|>",
                            R"(f{a:<|"|>x<|"|>})"}) {
    EXPECT_EQ(parse({kGemma4}, reply), call(R"({"a":"x"})")) << reply;
  }
  expect_text(kGemma4, "g{a:1} <|tool_call> opens f{}");
}

TEST(Harmony, ReadsAPreambleAndARecipientAfterTheChannel) {
  EXPECT_EQ(parse({kHarmony, "<|start|>assistant"},
                  "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant"
                  "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
                  "<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}<|call|>"),
            (Parsed{"Hm.", "Wait.", {{"f", "{}"}}}));
}

TEST(MistralArgs, ReadsANameAndItsArguments) {
  ASSERT_EQ(find_convention("tools [TOOL_CALLS] [ARGS]"), &kMistralArgs);
  const Parsed both{.content = "So.", .calls = {{"f", R"({"code": "[ARGS]"})"}, {"now", "{}"}}};
  EXPECT_EQ(parse({kMistralArgs}, R"(So.[TOOL_CALLS]f[ARGS]{"code": "[ARGS]"})"
                                  "[TOOL_CALLS]now[CALL_ID]123456789[ARGS] {}"),
            both);
  expect_text(kMistralArgs, "[TOOL_CALLS][ARGS]{}");
  expect_text(kMistralArgs, "[TOOL_CALLS]f");
}

TEST(Llama3, TellsCallsFromJsonAnswers) {
  EXPECT_EQ(parse({kLlama3}, R"(<|python_tag|>{"type": "function", "name": "f", "parameters": {}};
                                {"name": "now", "parameters": {}})"),
            (Parsed{.calls = {{"f", "{}"}, {"now", "{}"}}}));
  expect_text(kLlama3, R"({"name": "Ada", "parameters": {}})");
}

TEST(CallParser, AHeaderAloneIsACallWithoutArguments) {
  EXPECT_EQ(parse({kHarmony}, "<|channel|>commentary to=functions.f<|message|><|call|>"),
            call("{}"));
  EXPECT_EQ(parse({kMistralArgs}, "[TOOL_CALLS]f[ARGS]"), call("{}"));
  expect_text(kHarmony, "<|channel|>commentary to= <|message|>{}");
}

TEST(CallParser, BesideAStrictToolOnlyWhatTheGrammarChecksIsACall) {
  const std::vector<Tool> strict{{"f", kParameters, true}};
  const std::pair<const Convention*, std::string> unchecked[] = {
      {&kHermes, R"({"name": "f", "arguments": {}})"},
      {&kQwenXml, "<function=f></function>"},
      {&kHarmony, "to=functions.f<|message|>{}"}};
  for (const auto& [convention, reply] : unchecked) {
    EXPECT_EQ(parse({*convention}, reply), call("{}"));
    EXPECT_EQ(parse({.convention = *convention, .tools = strict}, reply), Parsed{.content = reply});
  }
  const std::string thought = R"(<tool_call>{"name": "f"}</tool_call>)";
  EXPECT_EQ(parse({kHermes, "<think>", Ending::complete, strict}, thought + "</think>"),
            Parsed{thought});
}

// Reading all that is held for each piece would take minutes.
TEST(CallParser, AModelThatRepeatsItselfCostsLinearTime) {
  const std::tuple<const Convention*, std::string_view, std::string_view> loops[] = {
      {&kGemma4, "<|tool_call>call:", "abcdefghijklmnop"},
      {&kGemma4, "<|tool_call>call:f{", "abcdefghijklmnop"},
      {&kQwenXml, "<function=", "abcdefghijklmnop"},
      {&kQwenXml, "<function=f><parameter=count>", "                "},
      {&kQwenXml, "<function=f><parameter=code>\n\n</function>", "<<<<<<<<<<<<<<<<"},
      {&kMistral, "", R"([TOOL_CALLS]{"id":[)"}};
  for (const auto& [convention, start, piece] : loops) {
    std::vector<std::string_view> pieces(30'000, piece);
    pieces[0] = start;
    const Parsed parsed = parse_pieces({*convention}, pieces);
    const size_t arguments = parsed.calls.empty() ? 0 : parsed.calls[0].second.size();
    EXPECT_GT(parsed.content.size() + arguments, 400'000) << start;
  }
}

TEST(CallParser, StreamsArgumentsAndLeavesACutCallOpen) {
  const std::pair<const Convention*, std::string> starts[] = {
      {&kHermes, R"(<tool_call>{"name": "f", "arguments": {"note": "so far)"},
      {&kLlama3, R"({"name": "f", "parameters": {"note": "so far)"},
      {&kMistral, R"([TOOL_CALLS][{"name": "f", "arguments": {"note": "so far)"},
      {&kHarmony, R"(to=functions.f<|channel|>commentary<|message|>{"note": "so far)"},
      {&kGemma4, R"(<|tool_call>call:f{note:<|"|>so far)"},
      {&kQwenXml, "<tool_call>\n<function=f>\n<parameter=note>\nso far"}};
  for (const auto& [convention, start] : starts) {
    CallParser parser(*convention, kTools);
    Parsed parsed;
    parsed.add(parser.push("", start));
    ASSERT_EQ(parsed.calls.size(), 1) << start;
    EXPECT_THAT(parsed.calls[0].second, testing::MatchesRegex(R"(\{"note": ?"so far)"));
    EXPECT_THAT(parser.finish(Ending::cut_short), testing::IsEmpty()) << start;
  }
}

TEST(CallParser, JumbledRepliesParseAlikeWhereverTheyAreCut) {
  using Parts = std::vector<std::string>;
  const Parts common = {"{",
                        "}",
                        "[",
                        "]",
                        ",",
                        ":",
                        "\"",
                        "\\",
                        " ",
                        "\n",
                        "<",
                        "1",
                        "x",
                        "true",
                        "```json",
                        "```",
                        R"({"name": "f", "arguments": )",
                        "<think>",
                        "</think>"};
  const std::pair<const Convention*, Parts> own[] = {
      {&kHermes, {"<tool_call>", "</tool_call>", R"(<tool_call>{"name":"f","arguments":{)"}},
      {&kLlama3, {"<|python_tag|>", ";", R"({"name":"f","parameters":{)"}},
      {&kMistral, {"[TOOL_CALLS]", R"([TOOL_CALLS][{"name":"f","arguments":{})"}},
      {&kHarmony, {"<|channel|>", "to=functions.f", "<|message|>", "<|end|>", "analysis"}},
      {&kGemma4, {"<|tool_call>call:f{", "<|tool_call>", "f{", R"(<|"|>)", "<tool_call|>"}},
      {&kQwenXml,
       {"<function=f><parameter=note>", "<parameter=count>", "</parameter>", "</function>",
        "<tool_call>"}}};
  std::mt19937 random(1);
  for (const auto& [convention, parts] : own) {
    for (int round = 0; round < 150; ++round) {
      std::string reply;
      for (int i = 0; i < 8; ++i) {
        const Parts& from = i == 0 || random() % 3 == 0 ? parts : common;
        reply += from[random() % from.size()];
      }
      parse({*convention, "", round % 2 == 0 ? Ending::complete : Ending::cut_short}, reply);
    }
  }
}

TEST(CallId, IsFreshAndFitsMistral) {
  const std::string id = make_call_id();
  EXPECT_THAT(id, testing::MatchesRegex("[0-9A-Za-z]{9}"));
  EXPECT_NE(make_call_id(), id);
}

TEST(Declared, MarkersHoldOneCallOrAList) {
  const Parsed expected{.content = "So.", .calls = {{"now", "{}"}, {"f", R"({"on": true})"}}};
  const std::string_view first = R"({"name": "now", "arguments": {}})";
  const std::string_view second = R"({"name": "f", "arguments": {"on": true}})";
  EXPECT_EQ(parse_pieces({*find_convention("tools", {"<do>", "</do>"})},
                         {"So.<d", "o>", first, "</do><do>\n", second, "\n</do>"}),
            expected);
  EXPECT_EQ(parse_pieces({*find_convention("tools", {"<do>", "", true})},
                         {"So.<do>", "[", first, ", ", second, "]"}),
            expected);
  EXPECT_EQ(find_convention("plain", {"<do>"}), nullptr);
}

}  // namespace
}  // namespace tensai
