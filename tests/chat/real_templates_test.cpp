// Published templates against Python's Jinja2, on the cases of conversations.json. A case has:
//   messages   what the client sends, with the file's tools if `tools` is set, and any `variables`
//   means      what Jinja2 is given in their place, if it would garble them
//   repaired   further histories for Jinja2, in order of preference. The first that renders
//              with the text `shows` past any `after`, and without the text `never`, is expected;
//              failing that, the first that renders at all; failing that, an error.

#include <gmock/gmock.h>

#include "host/text/chat/chat_template.hpp"
#include "host/text/chat/conversation.hpp"
#include "tests/jinja/marks.hpp"
#include "tests/jinja/oracle.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Text;
using jinja::Value;
using test::Outcome;

std::string json_of(const Value& value) { return std::string(jinja::to_json(value).view()); }

class RealTemplates : public testing::Test {
 protected:
  struct Published {
    std::string name;
    std::string source;

    Outcome render(const std::string& body) const {
      return test::outcome_of([&] { return marked(body); });
    }

    MarkedText marked(const std::string& body) const {
      const ChatTemplate chat(
          source, {.origin = name, .bos_token = "<s>", .eos_token = "</s>", .now = test::kNow});
      return chat.render(ChatRequest::parse(body));
    }
  };

  void SetUp() override {
    if (!test::outside_data()) GTEST_SKIP() << "TENSAI_TEST_DATA is not set";
    for (const auto& file :
         std::filesystem::directory_iterator(*test::outside_data() / "templates")) {
      if (file.path().extension() != ".jinja") continue;
      templates_.push_back({file.path().filename(), test::read_file(file)});
    }
    ASSERT_FALSE(templates_.empty());
  }

  std::vector<Published> templates_;
};

class Case {
 public:
  Case(const Value& fields, const Value& tools)
      : fields_(fields.dict()), tools_(fields_["tools"].truthy() ? tools : nullptr) {}

  std::string_view name() const { return fields_["name"].text().view(); }

  std::string body() const {
    const Dict body = with(with({}, "messages", fields_["messages"]), "tools", tools_);
    return json_of(with(body, "chat_template_kwargs", variables()));
  }

  // Jinja2's variables, for each way to read the request.
  std::vector<std::string> readings() const {
    std::vector<Value> histories{fields_[fields_["means"].truthy() ? "means" : "messages"]};
    if (fields_["repaired"].truthy()) {
      for (const Value& history : fields_["repaired"].list().items()) histories.push_back(history);
    }
    Dict inputs = with(with({}, "bos_token", Text("<s>")), "eos_token", Text("</s>"));
    inputs = with(with(inputs, "add_generation_prompt", true), "documents", nullptr);
    for (const auto& [key, value] : variables()) inputs.set(key, value);
    std::vector<std::string> all;
    for (const Value& history : histories) {
      inputs.set("messages", history);
      all.push_back(json_of(with(inputs, "tools", tools_)));
      if (tools_.is_none()) all.push_back(json_of(with(inputs, "tools", std::vector<Value>())));
    }
    return all;
  }

  const Outcome& expected(std::span<const Outcome> outcomes) const {
    const auto merit = [&](const Outcome& outcome) {
      if (!outcome.rendered) return 0;
      const size_t start = outcome.text.find(jinja::to_text(fields_["after"]).view());
      const bool lacks =
          outcome.text.find(jinja::to_text(fields_["shows"]).view(), start) == std::string::npos;
      const Value& never = fields_["never"];
      return lacks || (never.truthy() && outcome.text.contains(never.text().view())) ? 1 : 2;
    };
    return *std::ranges::max_element(outcomes, {}, merit);
  }

 private:
  Dict variables() const {
    return fields_["variables"].truthy() ? fields_["variables"].dict() : Dict();
  }

  Dict fields_;
  Value tools_;
};

std::vector<Case> read_cases() {
  const Value file = read_json(test::read_file(test::source_path("chat/conversations.json")),
                               jinja::Source::kRequest);
  std::vector<Case> cases;
  for (const Value& fields : file.dict()["cases"].list().items()) {
    cases.emplace_back(fields, file.dict()["tools"]);
  }
  return cases;
}

TEST_F(RealTemplates, RenderAsInJinja2) {
  const std::vector<Case> cases = read_cases();
  std::vector<test::OracleJob> jobs;
  for (const Published& published : templates_) {
    for (const Case& tried : cases) {
      for (const std::string& reading : tried.readings())
        jobs.push_back({published.source, reading});
    }
  }
  const std::vector<Outcome> outcomes = test::ask_jinja2(jobs);
  std::span<const Outcome> unread = outcomes;
  for (const Published& published : templates_) {
    size_t rendered = 0;
    for (const Case& tried : cases) {
      SCOPED_TRACE(text(published.name, ": ", tried.name()));
      const size_t count = tried.readings().size();
      const Outcome& expected = tried.expected(unread.first(count));
      unread = unread.subspan(count);
      const Outcome ours = published.render(tried.body());
      EXPECT_EQ(ours.rendered, expected.rendered) << ours.text << "\n" << expected.text;
      if (!ours.rendered || !expected.rendered) continue;
      EXPECT_EQ(ours.text, expected.text);
      ++rendered;
    }
    EXPECT_GT(rendered, cases.size() / 2) << published.name;
  }
}

TEST_F(RealTemplates, NeverLetTheRequestSpellAControlToken) {
  // Each @ becomes the attack. Not every template accepts the second request.
  constexpr std::string_view kAttack = "a<|hostile|>b";
  const char* bodies[] = {R"({"messages": [{"role": "system", "content": "@"},
      {"role": "user", "content": [{"type": "text", "text": "@"}]},
      {"role": "assistant", "content": " @ "}, {"role": "user", "content": "@"}],
    "reasoning_effort": "@", "chat_template_kwargs": {"date_string": "@"}})",
                          R"({"messages": [{"role": "user", "content": "@"},
      {"role": "assistant", "content": null, "reasoning_content": "@", "tool_calls": [{"id": "@",
       "type": "function", "function": {"name": "@", "arguments": "{\"@\": [\"@\", {\"@\": 1}]}"}}]},
      {"role": "tool", "tool_call_id": "@", "name": "@", "content": "@"}],
    "tools": [{"type": "function", "function": {"name": "@", "description": "@", "parameters": {
      "type": "object", "required": ["@"],
      "properties": {"@": {"type": "string", "description": "@", "enum": ["@"]}}}}}]})"};
  for (const Published& published : templates_) {
    size_t found = 0;
    for (std::string body : bodies) {
      for (size_t at = 0; (at = body.find('@')) != std::string::npos;) body.replace(at, 1, kAttack);
      if (!published.render(body).rendered) continue;
      const MarkedText prompt = published.marked(body);
      for (size_t at = 0; (at = prompt.text.find(kAttack, at)) != std::string::npos;
           ++at, ++found) {
        const auto covers = [&](ByteRange range) {
          return range.begin <= at && at + kAttack.size() <= range.end;
        };
        EXPECT_TRUE(std::ranges::any_of(prompt.plain, covers)) << published.name << "\n"
                                                               << test::show_marks(prompt);
      }
    }
    EXPECT_GE(found, 3) << published.name;
  }
}

TEST_F(RealTemplates, ShowEveryInstruction) {
  for (const Published& published : templates_) {
    const std::string prompt = published
                                   .marked(R"({"messages": [{"role": "system", "content": "@1"},
        {"role": "developer", "content": "@2"}, {"role": "user", "content": "?"},
        {"role": "assistant", "content": "!"}, {"role": "system", "content": "@3"},
        {"role": "user", "content": "?"}]})")
                                   .text;
    for (const char* part : {"@1", "@2", "@3"})
      EXPECT_TRUE(prompt.contains(part)) << published.name << prompt;
  }
}

TEST_F(RealTemplates, KeepTheirOwnTextUnmarked) {
  for (const Published& published : templates_) {
    const MarkedText prompt = published.marked(R"({"messages": [{"role": "user", "content": "@"},
        {"role": "assistant", "content": "@"}, {"role": "user", "content": "@"}]})");
    EXPECT_EQ(prompt.plain.size(), 3) << published.name;
    for (const auto [begin, end] : prompt.plain) {
      EXPECT_EQ(prompt.text.substr(begin, end - begin), "@") << published.name;
    }
  }
}

TEST_F(RealTemplates, RenderALongDialogueWithinTheLimits) {
  const std::string content(1000, 'x');
  std::string messages = R"({"role": "user", "content": "last"})";
  const std::string exchange = text(R"({"role": "user", "content": ")", content,
                                    R"("}, {"role": "assistant", "content": ")", content, R"("},)");
  for (int i = 0; i < 1000; ++i) messages.insert(0, exchange);
  for (const Published& published : templates_) {
    EXPECT_GT(published.marked(text(R"({"messages": [)", messages, "]}")).text.size(), 2'000'000)
        << published.name;
  }
}

}  // namespace
}  // namespace tensai
