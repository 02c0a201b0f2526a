#include "host/text/tool_calls/tool_calls.hpp"

#include <nlohmann/json.hpp>
#include <random>

#include "tests/tool_calls/conventions.hpp"
#include "tests/tool_calls/parsing.hpp"

namespace tensai::test {
namespace {

using Json = nlohmann::json;

Parsed call(std::string arguments, std::string content = "") {
  return {.content = std::move(content), .calls = {{"f", std::move(arguments)}}};
}

void expect_text(const Convention& convention, const std::string& reply) {
  EXPECT_EQ(parse({convention}, reply), Parsed{.content = reply});
}

void expect_unfinished(const Convention& convention, const std::string& reply) {
  const Parsed parsed = parse({convention}, reply);
  ASSERT_TRUE(parsed.unfinished) << reply << testing::PrintToString(parsed);
  EXPECT_FALSE(Json::accept(parsed.calls.back().second)) << reply;
}

std::string hermes(const std::string& arguments) {
  return R"(<tool_call>{"name": "f", "arguments": )" + arguments + "}</tool_call>";
}

TEST(Arguments, ASlipWithOneReadingIsMended) {
  for (const char* arguments :
       {R"({'a': 'it\'s', 'b': [True, None]})", R"({a: "it's", b: [true, null,],})",
        R"({"a": "it's" "b": [true, null]})", "{\"a\": \"it's\"\n\"b\": [true, null}",
        R"({"a": it's, "b": (True, None)})"}) {
    EXPECT_EQ(parse({kHermes}, hermes(arguments)), call(R"({"a": "it's", "b": [true, null]})"));
  }
  EXPECT_EQ(parse({kHermes}, hermes(R"({"a": "\d\x41\ud83d\ude00\ud83d."})")),
            call("{\"a\": \"\\\\d\\u0041\\ud83d\\ude00\uFFFD.\"}"));
}

TEST(Arguments, QuotedWordsAndApostrophesStayInTheirString) {
  for (const std::string text : {R"(say "hi" now)", R"x(print("a", "b"))x", R"("x")",
                                 R"(rm "/tmp/a b")", R"({"k": "v", "n": 1})"}) {
    const Parsed parsed = parse({kHermes}, hermes(R"({"a": ")" + text + R"(", "b": 1})"));
    EXPECT_EQ(Json::parse(parsed.calls.at(0).second), Json({{"a", text}, {"b", 1}}));
  }
  EXPECT_EQ(parse({kHermes}, hermes("{'a': 'it's', 'b': 'he's'}")),
            call(R"({"a": "it's", "b": "he's"})"));
}

TEST(Arguments, OnlyWhatLeavesNoReadingIsRuledOut) {
  const std::string start = R"(<tool_call>{"name": "f", "arguments": {"a")";
  const std::string end = "the end of the reply";
  const std::tuple<const Convention*, std::string, std::string, bool> cases[] = {
      {&kHermes, start, " 1", false},
      {&kHermes, start + ": ", "}", false},
      {&kHermes, start + ": ", end, false},
      {&kHermes, start + ": [1]", "]", false},
      {&kHermes, start + R"(: "Os)", end, false},
      {&kHermes, start + R"(: "x",)", end, false},
      {&kHermes, start + R"(: "x", "b")", "}", false},
      {&kMistralArgs, R"([TOOL_CALLS]f[ARGS]{"a":)", ",", false},
      {&kHarmony, R"(to=functions.f<|message|>{"a":)", "}", false},
      {&kQwenXml, "<function=f><parameter=co", end, false},
      // These have a reading.
      {&kHermes, "Text", end, true},
      {&kHermes, start + ": ", "'x' b: True", true},
      {&kHermes, start + R"(: "x")", end, true},
      {&kQwenXml, "<function=f><parameter=code>x", end, true},
      // These have several, and to rule them out would choose one for the model.
      {&kHermes, start + R"(: "5")", "x7", true},
      {&kHermes, start + R"x(: "join(", ")")x", "}", true},
      {&kHermes, start + ": 1,000", "}", true},
      {&kHermes, start + R"(: "*.tmp}})", end, true},
      {&kPython, "<|tool_call_start|>[f('Oslo'", ")", true}};
  for (const auto& [convention, before, next, is_allowed] : cases) {
    CallParser parser(*convention, kTools);
    parser.push("", before);
    EXPECT_EQ(parser.has_reading_after(next == end ? "" : next, next == end), is_allowed)
        << before << " | " << next;
  }
}

TEST(Arguments, AnyOtherSlipLeavesTheCallUnfinished) {
  for (const char* arguments :
       {R"({"a": "5"x7 now"})", R"({"a": "*.tmp})", R"({"a": })", R"({"a" 1})",
        R"({"a": "x, "b": "y"})", R"({"a": "x, "b": "y, "c": "z"})", R"({"a": 1,000})",
        R"({"a": ["x" y]})"}) {
    expect_unfinished(kHermes, hermes(arguments));
  }
  expect_unfinished(kPython, "<|tool_call_start|>[f('by position')]");
  expect_unfinished(kGemma4, R"(<|tool_call>call:f{a:<|"|>open})");
  expect_unfinished(kQwenXml, "<function=f><parameter=code>a</parameter>b</parameter>c");
}

TEST(Arguments, AnyJsonKeepsItsValueInEveryConvention) {
  std::mt19937 random(1);
  const auto text = [&] {
    const char* parts[] = {"a", " ", "\n", "\"", "'", "\\", "é", "<", ">", "}", "]", ",", "1", "`"};
    std::string result;
    for (size_t size = random() % 7; size > 0; --size) result += parts[random() % std::size(parts)];
    return result;
  };
  for (const Convention* convention :
       {&kHermes, &kMistral, &kMistralArgs, &kGemma4, &kPython, &kQwenXml, &kK2Horizon}) {
    for (int round = 0; round < 30; ++round) {
      const Json value{{"code", text()}, {"list", {text(), text()}}, {"nested", {{text(), 0.5}}}};
      const std::vector<ChatCall> calls{{"1", "f", value.dump()}, {"2", "now", "{}"}};
      const std::string reply = spell_calls(*convention, calls).text;
      CallParser follower(*convention, kTools);
      for (const char byte : reply) {
        ASSERT_TRUE(follower.has_reading_after({&byte, 1}, false)) << reply;
        follower.push("", {&byte, 1});
      }
      const Parsed parsed = parse({*convention}, reply);
      ASSERT_EQ(parsed.calls.size(), 2) << reply;
      EXPECT_EQ(Json::parse(parsed.calls[0].second, nullptr, false), value) << reply;
    }
  }
}

TEST(CallParser, AQuotedCallIsText) {
  const std::string quoted = hermes("{}");
  for (const std::string& reply :
       {"Write `" + quoted + "` for that.", "So: ``a ` " + quoted + "``",
        "Like this:\n```xml\n" + quoted + "\n```", "```\n" + quoted + "\n```\nis the form.",
        std::string(R"({"name": "f", "arguments": {}} would do.)")}) {
    expect_text(kHermes, reply);
  }
  for (const std::string before : {"Use `f`.", "A ` alone.\nSo:", "```\ncode\n```", "```\na```"}) {
    EXPECT_EQ(parse({kHermes}, fmt::format("{}\n{}", before, quoted)), call("{}", before));
  }
  EXPECT_EQ(parse({kHermes}, "```xml\n" + quoted + "\n```"), call("{}"));
}

TEST(CallParser, AReplyEndsAfterItsCalls) {
  const std::string invented = "\n<tool_response>42</tool_response>" + hermes(R"({"a": 42})");
  EXPECT_EQ(parse({kHermes}, "Sure.\n" + hermes("{}") + invented), call("{}", "Sure."));
  CallParser parser(kHermes, kTools);
  parser.push("", hermes("{}") + "\n<tool_");
  EXPECT_FALSE(parser.is_over());
  parser.push("", "response>4");
  EXPECT_TRUE(parser.is_over());
}

TEST(Hermes, IsLenient) {
  for (const char* reply : {R"(<tool_call>{"name": "f", "arguments": {"a": 1}})",
                            R"(<tool_call>{"name": "f", "arguments": {"a": 1}</tool_call>)",
                            R"(<tool_call>{"arguments": {"a": 1}, "name": "f"}</tool_call>)",
                            R"(<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call>)",
                            R"( {"name": "f", "arguments": {"a": 1}} )",
                            R"(<tools>{'name': 'f', 'arguments': {"a": 1}}</tools>)",
                            "```json\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n```"}) {
    EXPECT_EQ(parse({kHermes}, reply), call(R"({"a": 1})")) << reply;
  }
  EXPECT_EQ(parse({kHermes}, R"(<tool_call>{"name": "f"}</tool_call>)"), call("{}"));
  EXPECT_EQ(parse({kHermes}, "<tool_call>{\"name\": \"f\", \"arguments\": {\"a\": \"\n\"}}"),
            call(R"({"a": "\n"})"));
}

TEST(Hermes, IsNotTakenForOtherUsesOfItsTag) {
  EXPECT_EQ(described_convention("<tool_call>")->head, kHermes.head);
  for (const char* other : {"<tool_calls>", "<invoke name="}) {
    EXPECT_FALSE(described_convention(std::string("<tool_call> ") + other));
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
  EXPECT_EQ(value("code", "<job><parameter>5</parameter></job>"),
            "<job><parameter>5</parameter></job>");
  EXPECT_EQ(value("code", "a\n<parameter=other>b"), "a\n<parameter=other>b");
  EXPECT_EQ(value("list", "['a', \"b\"]"), Json::array({"a", "b"}));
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
  const std::string unclosed =
      "<tool_call><function=f><parameter=zip>\n1\n<parameter=code>\nx\n"
      "</function></tool_call>";
  EXPECT_EQ(parse({kQwenXml}, unclosed + unclosed).calls,
            Calls(2, {"f", R"({"zip": "1", "code": "x"})"}));
}

TEST(QwenXml, TextThatOnlyStartsAsJsonIsAString) {
  using namespace std::string_literals;
  for (const std::string& text : {"\uFEFF1"s, "1\0002"s}) {
    const Parsed parsed = parse({kQwenXml}, "<function=f><parameter=count>" + text);
    EXPECT_EQ(Json::parse(parsed.calls.at(0).second).at("count"), text);
  }
}

TEST(K2Horizon, ReadsABlockOfCallsWithOrWithoutTypes) {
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
                            R"(f{a:<|"|>x<|"|>})", "<|tool_call>call:f(a='x')<tool_call|>"}) {
    EXPECT_EQ(parse({kGemma4}, reply), call(R"({"a": "x"})")) << reply;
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
      {&kGemma4, "<|tool_call>call:f{a:'", "abcdefghijklmnop"},
      {&kHermes, "```\n", "```abcdefghijklm"},
      {&kQwenXml, "<function=", "abcdefghijklmnop"},
      {&kQwenXml, "<function=f><parameter=count>", "                "},
      {&kQwenXml, "<function=f><parameter=code>\n\n</function>", "<<<<<<<<<<<<<<<<"},
      {&kMistral, "", R"([TOOL_CALLS]{"id":[)"}};
  for (const auto& [convention, start, piece] : loops) {
    std::vector<std::string_view> pieces(30'000, piece);
    pieces[0] = start;
    pieces.emplace_back(convention == &kQwenXml ? "</parameter>" : "");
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
      {&kPython, {"<|tool_call_start|>[f(", "a=", "'", ")", "now()", "<|tool_call_end|>"}},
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
      const Parsed parsed =
          parse({*convention, "", round % 2 == 0 ? Ending::complete : Ending::cut_short}, reply);
      for (const auto& call : parsed.calls) {
        const bool is_open = parsed.unfinished && &call == &parsed.calls.back();
        EXPECT_NE(Json::accept(call.second), is_open) << reply;
      }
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
  EXPECT_EQ(parse_pieces({declared_convention({"<do>", "</do>"})},
                         {"So.<d", "o>", first, "</do><do>\n", second, "\n</do>"}),
            expected);
  EXPECT_EQ(parse_pieces({declared_convention({"<do>", "", true})},
                         {"So.<do>", "[", first, ", ", second, "]"}),
            expected);
  EXPECT_FALSE(find_convention(ChatTemplate("no tools", {}), "no tools", {"<do>"}));
  EXPECT_EQ(find_convention(ChatTemplate("{{ tools }}", {}), "", {"<do>"})->marker(), "<do>");
}

}  // namespace
}  // namespace tensai::test
