#include "host/text/format/reasoning.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace tensai {
namespace {

struct Case {
  std::string prompt;
  std::string reply;
  std::string reasoning;
  std::string answer;
};

const std::vector<Case> kCases{
    {"", " \n plain <b> ", "", " \n plain <b> "},
    {"", "<thin", "", "<thin"},
    {"", "<thinking>a", "", "<thinking>a"},
    {"", "a<think>b</think>c", "", "a<think>b</think>c"},
    {"", "\n<think>\na </b>\n\nc\n</think>\n\n  d\n", "a </b>\n\nc", "  d\n"},
    {"", "<think>a</think> b </think>", "a", "b </think>"},
    {"", "<think>\n\n</think>\n\nb", "", "b"},
    {"", "<think>a </thi", "a </thi", ""},
    {"assistant\n<think>\n", "a\n</think>\nb", "a", "b"},
    {"<think>\n</think>", "\n\nb</think>", "", "b</think>"},
    {"<|turn>model\n", "<|channel>thought\na<channel|>b", "a", "b"},
    {"<|channel>thought\n", "a<channel|>b", "a", "b"},
    {"<|channel>thought\n<channel|>", "b", "", "b"},
    {"<|start|>assistant", "<|channel|>final<|message|>b", "", "b"},
    {"<|start|>assistant",
     "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|><think>b",
     "a", "<think>b"},
};

bool never(std::string_view /*marker*/) { return false; }

ReplyText split(ReasoningSplitter splitter, const std::vector<std::string>& pieces) {
  ReplyText text;
  for (const std::string& piece : pieces) text += splitter.push(piece);
  return text += splitter.finish();
}

TEST(Reasoning, PartsEachConvention) {
  for (const Case& example : kCases) {
    const ReplyText text = split({{example.prompt}, never}, {example.reply});
    EXPECT_EQ(text.reasoning, example.reasoning) << example.reply;
    EXPECT_EQ(text.answer, example.answer) << example.reply;
  }
}

TEST(Reasoning, DoesNotDependOnWhereTheTextIsCut) {
  EXPECT_TRUE(rc::check([] {
    for (const Case& example : kCases) {
      std::vector<std::string> pieces;
      for (size_t at = 0; at < example.reply.size(); at += pieces.back().size()) {
        pieces.push_back(example.reply.substr(at, *rc::gen::inRange<size_t>(1, 12)));
      }
      const ReplyText expected{example.reasoning, example.answer};
      RC_ASSERT(split({{example.prompt}, never}, pieces) == expected);
    }
  }));
}

TEST(Reasoning, HoldsBackOnlyWhatMayBeDropped) {
  ReasoningSplitter splitter({}, never);
  EXPECT_EQ(splitter.push("<think>a </").reasoning, "a");
  EXPECT_EQ(splitter.push("b").reasoning, " </b");
  EXPECT_EQ(splitter.push("</think>c <").answer, "c <");
}

TEST(Reasoning, AFamilyMayHaveMarkersOfItsOwn) {
  const ReasoningMarkers own{"<muse>", "</muse>"};
  EXPECT_EQ(split({{}, never, own}, {"<mu", "se>a</muse>b"}), (ReplyText{"a", "b"}));
  EXPECT_EQ(split({{"<muse>"}, never, own}, {"a</muse>b"}), (ReplyText{"a", "b"}));
  EXPECT_EQ(split({{"<muse_fast>\n"}, never, own}, {"a</muse_fast>b"}), (ReplyText{"a", "b"}));
  EXPECT_EQ(split({{"<muse_fast></muse_fast>"}, never, own}, {"b"}), (ReplyText{"", "b"}));
  EXPECT_EQ(split({{}, never}, {"<muse>a"}).answer, "<muse>a");
}

// Looking at all that is held for each token would take minutes.
TEST(Reasoning, ALongRunOfSpaceIsKept) {
  const std::vector<std::string> spaces(100'000, std::string(16, ' '));
  for (const char* prompt : {"", "<think>"}) {
    ReasoningSplitter splitter({prompt}, never);
    ReplyText text = splitter.push(*prompt != 0 ? "a" : " ");
    for (const std::string& space : spaces) text += splitter.push(space);
    text += splitter.push("b");
    EXPECT_EQ(text.reasoning.size() + text.answer.size(), 1'600'002);
  }
}

TEST(Reasoning, AUserCannotOpenIt) {
  EXPECT_EQ(split({{"Q: <think>\n", {{3, 10}}}, never}, {"a"}).answer, "a");
}

TEST(Reasoning, ASpelledOutCloserIsTextWhereThereIsATokenForIt) {
  const ReplyText text = split({{}, [](std::string_view) { return true; }},
                               {"<think>", "a ", "</", "think", ">", " b", "</think>", "c"});
  EXPECT_EQ(text.reasoning, "a </think> b");
  EXPECT_EQ(text.answer, "c");
}

}  // namespace
}  // namespace tensai
