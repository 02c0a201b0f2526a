// What each published template prints for calls is what its model was taught to write.
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "host/text/format/chat_format.hpp"
#include "host/text/tool_calls/pattern.hpp"
#include "tests/support/files.hpp"
#include "tests/tool_calls/parsing.hpp"

namespace tensai::test {
namespace {

using Json = nlohmann::json;

// With `tools` these fail in Jinja2 too.
const std::set<std::string> kFailing{"fireworks-ai-llama-3-firefunction-v2",
                                     "llama-cpp-deepseek-r1"};
const std::vector<ChatCall> kCalls = {
    {"call00001", "f", R"({"zip": "02134", "code": "if (a < b) {\n\té😀 }", "count": -3,
        "ratio": 1.5, "on": false, "list": ["a,b", ""], "nested": {"a": {"c": [true, {}]}}})"},
    {"call00002", "now", "{}"}};
const ChatMessage kQuestion{"user", "Go on"};
const ChatExtras kExtras{{{"f", "Does.", R"({"type": "object", "required": ["code"], "properties":
    {"code": {"type": "string", "description": "Text"}}})"},
                          {"now", "Tells.", R"({"type": "object", "properties": {}})"}}};

struct Published {
  std::string name;
  std::string source;
  ChatTemplate chat_template{source, {.origin = name}};
  ChatFormat format{{name, {source}}};

  std::string after_question(const std::vector<ChatMessage>& messages, bool asks) const {
    ChatExtras extras = kExtras;
    extras.asks_for_reply = asks;
    const std::string text = format.render(ChatRequest(messages, {}, extras)).text;
    return text.substr(text.find(kQuestion.content) + kQuestion.content.size());
  }
};

std::vector<Published> published(std::initializer_list<const char*> folders) {
  std::vector<Published> all;
  for (const char* folder : folders) {
    std::error_code absent;
    for (const auto& file : std::filesystem::directory_iterator(*outside_data() / folder, absent)) {
      if (!kFailing.contains(file.path().stem()))
        all.push_back({file.path().stem(), read_file(file.path())});
    }
  }
  return all;
}

class RealTemplates : public testing::Test {
 protected:
  void SetUp() override {
    if (!outside_data()) GTEST_SKIP() << "TENSAI_TEST_DATA is not set";
  }
};

void expect_calls_back(const Published& model, const std::vector<ChatCall>& calls) {
  const std::string prompt = model.after_question({kQuestion}, true);
  const std::string turn = model.after_question({kQuestion, {"assistant", "", "", calls}}, false);
  // A prompt may open or close reasoning, in another way than a past turn does.
  const ReasoningMarkers reasoning = find_reasoning_markers(model.chat_template);
  std::string reply = turn.substr(common_start(prompt, turn));
  if (trimmed(prompt).ends_with(reasoning.closer) && reply.starts_with(reasoning.closer)) {
    reply.erase(0, reasoning.closer.size());
  }
  // Its prompt has further instructions, and so parts from the turn within the header.
  if (mentions(model.name, "command-r-plus")) reply.erase(0, reply.find("Action:"));
  const Parsed parsed = parse(
      {.convention = *model.format.convention(), .prompt = prompt, .reasoning = reasoning}, reply);
  ASSERT_EQ(parsed.calls.size(), calls.size()) << turn << testing::PrintToString(parsed);
  for (size_t i = 0; i < calls.size(); ++i) {
    EXPECT_EQ(parsed.calls[i].first, calls[i].name);
    EXPECT_EQ(Json::parse(parsed.calls[i].second, nullptr, false), Json::parse(calls[i].arguments))
        << turn << parsed.calls[i].second;
  }
  EXPECT_EQ(parsed.content, "") << turn;
}

TEST_F(RealTemplates, TurnsReadBackAsTheirCalls) {
  size_t count = 0;
  for (const Published& model : published({"templates", "tool-templates"})) {
    SCOPED_TRACE(model.name);
    const bool nests_arguments_as_xml = model.name == "MiniMax-M3";
    const bool has_tools = mentions(model.source, "tools") && !nests_arguments_as_xml;
    EXPECT_EQ(model.format.convention() != nullptr, has_tools);
    if (model.format.convention() == nullptr) continue;
    expect_calls_back(model, {kCalls[0]});
    if (model.format.convention()->between) expect_calls_back(model, kCalls);
    ++count;
  }
  EXPECT_GE(count, 10);
}

TEST_F(RealTemplates, NoCallOrResultIsLost) {
  const std::vector<ChatMessage> history{
      kQuestion,
      {"assistant",
       "A remark",
       "",
       {{"call00001", "f", R"({"code": "1st call"})"},
        {"call00002", "f", R"({"code": "2nd call"})"}}},
      {.role = "tool", .content = "1st result", .call_id = "call00001"},
      {.role = "tool", .content = "2nd result", .call_id = "call00002"}};
  for (const Published& model : published({"templates", "tool-templates"})) {
    const std::string prompt = model.after_question(history, true);
    for (const char* part : {"A remark", "1st call", "2nd call", "1st result", "2nd result"}) {
      EXPECT_THAT(prompt, testing::HasSubstr(part)) << model.name;
    }
  }
}

TEST_F(RealTemplates, ReasoningMarkersAreFound) {
  const auto markers = [](const char* name) {
    const std::string source = read_file(*outside_data() / "templates" / name);
    const auto [opener, closer] = find_reasoning_markers(ChatTemplate(source, {}));
    return opener + closer;
  };
  EXPECT_EQ(markers("Qwen3.5-4B.jinja"), "<think></think>");
  EXPECT_EQ(markers("Qwen3-Coder.jinja"), "");
}

}  // namespace
}  // namespace tensai::test
