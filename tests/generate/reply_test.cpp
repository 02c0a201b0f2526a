#include <gmock/gmock.h>

#include "host/inference/generate/dialogue.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr Token kEndToken = 299;

class Generating : public testing::Test {
 protected:
  Reply start(size_t max_tokens, size_t context = 100) {
    return {prompter.tokenizer(), prompter.raw("zz"), {.max_tokens = max_tokens}, context};
  }

  static std::string take(Reply& reply, Token token) {
    std::vector<float> logits(kEndToken + 1);
    logits[token] = 1;
    return reply.take(logits).answer;
  }

  std::vector<std::string> take_all(Reply& reply, std::string_view text) const {
    std::vector<std::string> pieces;
    for (const Token token : prompter.tokenizer().encode_plain(text)) {
      if (!reply.finished()) pieces.push_back(take(reply, token));
    }
    return pieces;
  }

  std::string last_detail;
  OpenedModel model{{.reference = test::source_path("fixtures/families/llama"),
                     .plugin_folders = {TENSAI_PLUGIN_FOLDER},
                     .engine = {.threads = 1, .chunk_rows = 8}},
                    {.detail = [this](std::string_view text) { last_detail = text; }}};
  Prompter prompter{model, std::nullopt};
};

TEST_F(Generating, AReplyGivesWholeCharactersUpToItsEndToken) {
  Reply reply = start(9);
  EXPECT_THAT(take_all(reply, "😀Z"), ElementsAre("", "", "", "😀", "Z"));
  EXPECT_FALSE(reply.finished());
  EXPECT_EQ(take(reply, kEndToken), "");
  EXPECT_EQ(reply.finish(), Finish::end_token);
  EXPECT_EQ(reply.tokens().size(), 5);
  EXPECT_EQ(reply.text().answer, "😀Z");
}

TEST_F(Generating, TheTokenThatClosesATurnEndsAReplyEvenIfUndeclared) {
  const Token closer = prompter.tokenizer().encode({"<|im_start|>"}).at(0);
  ASSERT_THAT(prompter.tokenizer().end_tokens(), Not(testing::Contains(closer)));
  const auto finish_with = [&](const char* source) {
    Prompter own(model, TemplateSource{"test", {.standard = source}});
    Reply reply(own.tokenizer(), own.chat(ChatRequest(std::vector<ChatMessage>{{"user", "hi"}})),
                {}, 100);
    take(reply, closer);
    return reply.finish();
  };
  EXPECT_EQ(finish_with("{% for m in messages %}{{ m.content }}<|im_start|>{% endfor %}"),
            Finish::end_token);
  EXPECT_EQ(finish_with("{% for m in messages %}<|im_start|>{{ m.content }}.{% endfor %}"),
            Finish::not_yet);
}

TEST_F(Generating, AReplyCutInsideACharacterIsStillUtf8) {
  Reply reply = start(2);
  EXPECT_THAT(take_all(reply, "😀"), ElementsAre("", "\uFFFD"));
  EXPECT_EQ(reply.finish(), Finish::max_tokens);
}

TEST(StopStrings, HoldOnlyWhatMayBecomeOne) {
  StopStrings stops({"cd", "\n", "bcdx"});
  EXPECT_EQ(stops.push("ac"), "a");
  EXPECT_EQ(stops.push("bc"), "c");
  EXPECT_EQ(StopStrings(stops).finish(), "bc");
  EXPECT_EQ(StopStrings(stops).push("?\nx"), "bc?");
  EXPECT_EQ(stops.push("dx"), "b");
  EXPECT_EQ(stops.found(), "cd");
}

TEST_F(Generating, PromptAndReplyStayWithinTheContext) {
  Reply reply = start(9, 4);
  EXPECT_THAT(take_all(reply, "XYZ"), ElementsAre("X", "Y"));
  EXPECT_EQ(reply.finish(), Finish::full_context);
  EXPECT_THAT(test::error_of([&] { start(9, 2); }), HasSubstr("2 tokens and the context holds 2"));
}

TEST_F(Generating, CancellingGivesUpWhatWasHeldBack) {
  Reply reply(prompter.tokenizer(), prompter.chat(make_request({}, "hi")), {}, 100);
  EXPECT_THAT(take_all(reply, "<"), ElementsAre(""));
  EXPECT_EQ(reply.cancel().answer, "<");
  EXPECT_EQ(reply.finish(), Finish::cancelled);
}

TEST_F(Generating, ATurnStoppedOrRefusedLeavesTheDialogueAsItWas) {
  Dialogue dialogue(model, prompter, {}, {.max_tokens = 2});
  dialogue.say("kept", {});
  const DialogueTurn stopped =
      dialogue.say(std::string(50, 'Q'), {.wants_stop = [] { return true; }});
  EXPECT_EQ(stopped.rounds.back().reply.finish(), Finish::cancelled);
  EXPECT_THAT(test::error_of([&] { dialogue.say(std::string(3000, 'Q'), {}); }),
              HasSubstr("the context holds 2048"));
  dialogue.say("next", {});
  EXPECT_THAT(last_detail, AllOf(HasSubstr("kept"), Not(HasSubstr("QQ")), HasSubstr("next")));
}

}  // namespace
}  // namespace tensai
