#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "tests/screen/streaming.hpp"

namespace tensai::cli {
namespace {

using test::rendered;
using testing::ElementsAre;

std::string visible(std::string_view text, size_t columns = 80) {
  return test::without_styles(rendered(text, {columns}));
}

TEST(Markdown, MarksBecomeStyles) {
  EXPECT_EQ(rendered("a **b** *c* _d_ `e` ~~f~~ ***g***", {}),
            "a \x1b[1mb\x1b[0m \x1b[3mc\x1b[0m \x1b[3md\x1b[0m \x1b[36me\x1b[0m \x1b[9mf\x1b[0m "
            "\x1b[1;3mg\x1b[0m\n");
  EXPECT_EQ(rendered("**a *b***", {}), "\x1b[1ma \x1b[0m\x1b[1;3mb\x1b[0m\n");
  EXPECT_EQ(visible("*a **b** c* and **`x**y`** \\*z\\* ``a`b``"), "a b c and x**y *z* a`b\n");
  EXPECT_EQ(visible("## Title\n[a](https://b.c/d_(e)) [https://f](https://f)"),
            "Title\na (https://b.c/d_(e)) https://f\n");
}

TEST(Markdown, CodeAndMathsWithoutFencesStayAsWritten) {
  for (const std::string line :
       {"2*3*4 and 2 * 3 * 4 and 2**3 + 4**5", "x^{*} + y^{*}", "$a^*$ and $b^*$", "(a)*(b)*(c)",
        "__init__ and snake_case_name", "_a and _b", "*args and **kwargs",
        R"(\(a\) \[b\] C:\dir\\)", "a[i](x) <b>&amp;</b>", "#include <x>", "**never closed",
        "`open", "/* a */ b /* c */", "*.txt and *.md", "~/a ~/b", "-5 and 3.14", ">>> 1"}) {
    EXPECT_EQ(rendered(line, {}), line + '\n');
  }
}

TEST(Markdown, WrapsAtWordsUnderAnItemsText) {
  EXPECT_EQ(visible("\n\n one two three four\n\n\n- five six seven\n  10. eight nine\n> ten eleven "
                    "twelve\n***\n\n",
                    13),
            "one two three\nfour\n\n• five six\n  seven\n  10. eight\n      nine\n│ ten eleven\n"
            "│ twelve\n─────────────\n");
}

TEST(Markdown, WideCharactersTakeTwoCellsAndKeepTheirPunctuation) {
  EXPECT_EQ(visible("日本語です。はい「あ」", 10), "日本語で\nす。はい\n「あ」\n");
  EXPECT_EQ(visible("안녕 하세요", 8), "안녕\n하세요\n");
  EXPECT_EQ(visible("e\u0301e\u0301 ab 😀😀 c", 5), "e\u0301e\u0301 ab\n😀😀\nc\n");
}

TEST(Markdown, CodeAndLongWordsAreLeftForTheTerminalToWrap) {
  const std::string code = "\tif (*a * *b)  # a line that is **long**\n\n``\n";
  EXPECT_EQ(visible("```c\n" + code + "```\n*x*", 10), "```c\n" + code + "```\nx\n");
  EXPECT_EQ(visible("1. a\n   ```\n   b\n     c\n   ```"), "1. a\n```\nb\n  c\n```\n");
  EXPECT_EQ(visible("````\n```\n*a*\n````\n\n    *b*  c"), "````\n```\n*a*\n````\n\n    *b*  c\n");
  EXPECT_EQ(visible("see https://example.com/a now", 10), "see\nhttps://example.com/a\nnow\n");
}

TEST(Markdown, TablesAreAlignedWrappedOrListed) {
  const std::string table =
      "| Name | N |\n|---|--:|\n| 日本 `a|b` | 7 |\n| one two three | 100 |\n";
  EXPECT_EQ(visible(table),
            "Name          │   N\n"
            "──────────────┼────\n"
            "日本 a|b      │   7\n"
            "one two three │ 100\n");
  EXPECT_EQ(visible(table, 14),
            "Name     │   N\n"
            "─────────┼────\n"
            "日本 a|b │   7\n"
            "one two  │ 100\n"
            "three    │\n");
  EXPECT_EQ(visible(table, 9), "Name: 日\n本 a|b\nN: 7\n\nName: one\ntwo three\nN: 100\n");
  EXPECT_EQ(visible("|x| = 1\n|y| = 2"), "|x| = 1\n|y| = 2\n");
}

TEST(Markdown, WithoutStylesTheMarksStay) {
  EXPECT_EQ(rendered("# A\n**b** `c` d", {9, false}), "# A\n**b** `c`\nd\n");
}

TEST(Markdown, TheDraftShowsWhatIsHeldBack) {
  Markdown markdown({10});
  EXPECT_EQ(markdown.add("one two three **fo"), "one two\n");
  EXPECT_THAT(markdown.draft(), ElementsAre("three **fo"));
  EXPECT_EQ(markdown.add("ur** "), "");
  EXPECT_THAT(markdown.draft(), ElementsAre("three \x1b[1mfour\x1b[0m"));
}

TEST(Printable, SpellsControlCharactersOfBothRanges) {
  EXPECT_EQ(printable("a\x1b[2J\a\x7f\u009b1m\r\n\té\u00a0"),
            "a\\x1B[2J\\x07\\x7F\\x9B1m\\x0D\n\té\u00a0");
}

TEST(Markdown, AnyReplyStreamsAsItWouldBeShownWhole) {
  const auto piece = rc::gen::element<std::string>(
      "*", "**", "_", "`", "~~", "```", "\n", "\n", " ", " ", "\t", "    ", "a", "word", "1. ",
      "- ", "> ", "# ", "|", "\n|-|-|\n|", "[", "](http://x)", "\\", "語", "。", "\u0301", "😀",
      "\x1b[2J", "\u009b", "\r", "---", std::string(700, 'z'), std::string(2100, '-'));
  EXPECT_TRUE(rc::check([&] {
    std::string reply;
    for (const std::string& text : *rc::gen::container<std::vector<std::string>>(piece))
      reply += text;
    const Look look{*rc::gen::inRange<size_t>(1, 60), *rc::gen::inRange(0, 4) != 1};
    test::check_streaming(reply, look, *rc::gen::inRange<size_t>(1, 6) + reply.size() / 200);
  }));
}

}  // namespace
}  // namespace tensai::cli
