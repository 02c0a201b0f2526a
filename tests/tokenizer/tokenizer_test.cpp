#include "host/text/tokenizer/tokenizer.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <future>
#include <sstream>

#include "tests/support/errors.hpp"
#include "tests/tokenizer/loaded.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string file_as_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '-'; }, '_');
  return name;
}

std::vector<std::string> data_files() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(data_path("")))
    names.push_back(entry.path().filename());
  std::erase(names, "expected.json");
  std::ranges::sort(names);
  return names;
}

class HuggingFace : public testing::TestWithParam<std::string> {};

TEST_P(HuggingFace, GivesTheSameIdsAndText) {
  const Loaded tokenizer(GetParam());
  const std::string name = fs::path(GetParam()).stem();
  const json all = read_data("expected.json");
  const std::vector<std::string> texts = all.at("texts");
  for (size_t i = 0; i < texts.size(); ++i) {
    SCOPED_TRACE(texts[i]);
    // Hugging Face's Unigram takes a byte token's name in the text for that byte.
    if (name == "unigram_bytes" && texts[i].starts_with("<0x41>")) {
      EXPECT_EQ(tokenizer.decode(tokenizer.parse(texts[i])), texts[i]);
      continue;
    }
    const json& expected = all.at(name).at("results").at(i);
    const Tokens ids = expected.at("ids");
    EXPECT_EQ(tokenizer.parse(texts[i]), ids);

    const Tokens plain = tokenizer->encode_plain(texts[i]);
    EXPECT_THAT(plain, testing::Each(testing::Not(testing::AnyOf(kBos, kEos, kEnd))));
    // Its Unigram also makes control tokens out of plain text.
    if (name != "t5" && name != "unigram_bytes") {
      EXPECT_EQ(plain, expected.value("plain", ids));
    }
    // Its WordPiece decoder puts a space before control and added tokens.
    const auto is_marker = [&](Token id) {
      return tokenizer->piece(id).ends_with('>') && tokenizer->piece(id).size() > 2;
    };
    if (!name.starts_with("bert") || std::ranges::none_of(ids, is_marker)) {
      EXPECT_EQ(tokenizer.decode(ids), expected.at("decoded").get<std::string>());
    }
  }
  EXPECT_EQ(tokenizer->encode_with_markers(texts[0]),
            all.at(name).at("with_markers").get<Tokens>());
}

INSTANTIATE_TEST_SUITE_P(Files, HuggingFace, testing::ValuesIn(data_files()), file_as_name);

class PublishedVectors : public testing::TestWithParam<std::string> {};

TEST_P(PublishedVectors, Pass) {
  if (!outside_data()) GTEST_SKIP() << "TENSAI_TEST_DATA is not set";
  const std::string path =
      fs::absolute(*outside_data() / "vocab" / ("ggml-vocab-" + GetParam() + ".gguf"));
  const Loaded tokenizer(path);
  const std::string texts = read_file(path + ".inp");
  std::istringstream lines(read_file(path + ".out"));
  constexpr std::string_view kSeparator = "\n__ggml_vocab_test__\n";
  size_t start = 0;
  for (std::string line; std::getline(lines, line);) {
    const size_t end = texts.find(kSeparator, start);
    const std::string text = texts.substr(start, end - start);
    std::istringstream ids(line);
    EXPECT_EQ(tokenizer->encode_plain(text), Tokens(std::istream_iterator<Token>(ids), {})) << text;
    start = end + kSeparator.size();
  }
  EXPECT_EQ(start, texts.size());
}

INSTANTIATE_TEST_SUITE_P(Vocabularies, PublishedVectors,
                         testing::Values("gpt-2", "llama-spm", "bert-bge"), file_as_name);

// Texts of awkward parts, with control tokens' spellings among them.
rc::Gen<std::string> any_text() {
  const std::vector<std::string> parts = {
      "the", "river",   " ",      "  ",      "\n",    "\r\n", "'s",
      "12",  "é",       "\u0301", "中",      "😀",    "Ж",    std::string(1, '\0'),
      "<s>", "<|end|>", "<|",     "<think>", "<0x41>"};
  return rc::gen::map(rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(parts)),
                      [](const std::vector<std::string>& chosen) {
                        std::string text;
                        for (const std::string& part : chosen) text += part;
                        return text;
                      });
}

TEST(Properties, PlainTextComesBackAndHoldsNoControlToken) {
  for (const char* name : {"gpt2.json", "gpt4o.gguf", "gemma4.gguf", "unigram_bytes.json"}) {
    const Loaded tokenizer(name);
    EXPECT_TRUE(rc::check(name, [&] {
      const std::string text = *any_text();
      const Tokens tokens = tokenizer->encode_plain(text);
      RC_ASSERT(tokenizer.decode(tokens) == text);
      for (const Token token : tokens) RC_ASSERT(!tokenizer->is_control(token));
    }));
  }
}

TEST(Properties, AMessageIsPlainBetweenItsTemplatesMarkers) {
  const Loaded tokenizer("qwen2.json");
  EXPECT_TRUE(rc::check([&] {
    const std::string message = *any_text();
    Tokens expected = tokenizer->encode_plain("the ri" + message + "ver");
    expected.insert(expected.begin(), kBos);
    expected.push_back(kEnd);
    RC_ASSERT(tokenizer->encode(
                  {"<s>the ri" + message + "ver<|end|>", {{9, 9 + message.size()}}}) == expected);
  }));
}

TEST(MarkedText, AControlTokenLiesWhollyOutsideThePlainRanges) {
  const Loaded tokenizer("gpt2.json");
  const std::string text = "<|end|>";
  for (size_t at = 0; at < text.size(); ++at) {
    EXPECT_EQ(tokenizer->encode({text, {{at, at + 1}}}), tokenizer->encode_plain(text));
    EXPECT_THAT(tokenizer->encode({text, {{at, at}}}), ElementsAre(kEnd));
  }
  EXPECT_EQ(tokenizer->encode({"<think>", {{0, 7}}}).size(), 1U);
}

TEST(RawPrompt, StartsWithABosOnlyWhereTheTokenizerAsks) {
  EXPECT_THAT(Loaded("llama3.json")->encode_raw_prompt("<|end|>"), ElementsAre(kBos, kEnd));
  EXPECT_THAT(Loaded("llama2.gguf")->encode_raw_prompt(""), ElementsAre(kBos));
  EXPECT_THAT(Loaded("qwen2.gguf")->encode_raw_prompt("<|end|>"), ElementsAre(kEnd));
  EXPECT_THAT(Loaded("t5.json")->encode_raw_prompt(""), IsEmpty());
  const Loaded configured(
      Files{{"tokenizer.json", read_file(data_path("qwen2.json"))},
            {"tokenizer_config.json", R"({"add_bos_token": true, "bos_token": "<s>"})"}});
  EXPECT_THAT(configured->encode_raw_prompt(""), ElementsAre(kBos));
}

TEST(Text, MustBeUtf8) {
  const Loaded tokenizer("gpt2.json");
  for (const char* text : {"ab\xFF", "ab\xE4\xB8", "ab\xC0\x80", "ab\xED\xA0\x80"}) {
    EXPECT_THAT(error_of([&] { tokenizer->encode_plain(text); }),
                AllOf(HasSubstr("not valid UTF-8"), HasSubstr("offset 2")));
  }
}

// Quadratic time would take hours here, and a recursive search would overflow the stack.
TEST(Text, MayBeAMegabyteOfOneThing) {
  for (const char* name : {"k2.json", "qwen2.gguf", "gemma4.gguf", "unigram_bytes.json"}) {
    const Loaded tokenizer(name);
    for (const std::string unit : {"Z", " \n", "the", "\u0301\u0316"}) {
      std::string text;
      while (text.size() < 1 << 20) text += unit;
      EXPECT_EQ(tokenizer.decode(tokenizer->encode_plain(text)).size(), text.size()) << name;
    }
  }
  EXPECT_THAT(Loaded("bert.json")->encode_plain(std::string(1 << 20, 'e')), ElementsAre(kUnknown));
}

TEST_P(HuggingFace, SplitsALongWordAndManyBlankLines) {
  const Loaded tokenizer(GetParam());
  for (const std::string& text : {std::string(131'072, 'Z'), std::string(5000, '\n') + "the"}) {
    EXPECT_THAT(tokenizer->encode_plain(text), testing::Not(IsEmpty()));
  }
}

TEST(Text, MayBeEncodedOnSeveralThreads) {
  const Loaded tokenizer("qwen2.json");
  std::string text;
  for (int i = 0; i < 20'000; ++i) text += " the café" + std::to_string(i);
  const auto encode = [&] { return tokenizer->encode_plain(text); };
  const Tokens alone = encode();
  auto other = std::async(std::launch::async, encode);
  EXPECT_TRUE(encode() == alone);
  EXPECT_TRUE(other.get() == alone);
}

Tokens byte_tokens(std::string_view bytes) {
  Tokens tokens;
  for (const uint8_t byte : bytes) tokens.push_back(kEnd + 1 + byte);
  return tokens;
}

TEST(Decoder, HoldsACharacterBackUntilItIsWhole) {
  const Loaded tokenizer("gemma4.json");
  TextDecoder decoder = tokenizer.decoder();
  std::vector<std::string> parts;
  for (const Token token : byte_tokens("a😀\xFF")) parts.push_back(decoder.push(token));
  EXPECT_THAT(parts, ElementsAre("a", "", "", "", "😀", "�"));
  EXPECT_EQ(decoder.push(-1) + decoder.push(1'000'000) + decoder.finish(), "");
}

// The expected texts are those of Python's decode(errors="replace").
TEST(Decoder, ReplacesInvalidBytes) {
  const Loaded tokenizer("gemma4.json");
  const std::pair<const char*, const char*> cases[] = {
      {"\xF0\x9F\x98", "�"}, {"\xF0\x9Fz", "�z"},         {"\xE4\xB8\xE4\xB8\xAD", "�中"},
      {"\x80\x80", "��"},    {"\xC0\x80", "��"},          {"\xED\xA0\x80", "���"},
      {"\xE0\x80z", "��z"},  {"\xF4\x90\x80\x80", "����"}};
  for (const auto& [bytes, text] : cases) EXPECT_EQ(tokenizer.decode(byte_tokens(bytes)), text);
}

TEST(Decoder, KeepsTheLeadingSpaceOfAContinuation) {
  const Loaded tokenizer("llama2.json");
  EXPECT_EQ(tokenizer.decode(tokenizer.parse("sea"), {.continues_text = true}), " sea");
}

Files gpt2_with(Files files) {
  files["tokenizer.json"] = read_file(data_path("gpt2.json"));
  return files;
}

TEST(Folder, EndTokensAreThoseOfAllFiles) {
  const Loaded tokenizer(gpt2_with(
      {{"config.json",
        R"({"model_type": "toy", "bos_token_id": 1, "eos_token_id": 7, "text_config": {"eos_token_id": 8}})"},
       {"generation_config.json", R"({"eos_token_id": [9, 7]})"},
       {"tokenizer_config.json", R"({"bos_token": null, "eos_token": {"content": "<|end|>"}})"},
       {"special_tokens_map.json", R"({"eos_token": "</s>"})"}}));
  EXPECT_THAT(Tokens(tokenizer->end_tokens().begin(), tokenizer->end_tokens().end()),
              ElementsAre(kEos, kEnd, 7, 8, 9));
  EXPECT_EQ(tokenizer->eos(), kEnd);
  EXPECT_EQ(tokenizer->bos(), std::nullopt);
}

TEST(Folder, TheModelsConfigNamesTokensWhereTheTokenizerDoesNot) {
  const Loaded tokenizer(gpt2_with(
      {{"config.json", R"({"model_type": "toy", "bos_token_id": 1, "eos_token_id": 2})"}}));
  EXPECT_EQ(tokenizer->bos(), kBos);
  EXPECT_EQ(tokenizer->eos(), kEos);
}

TEST(Folder, TheTokenizersConfigAddsTokens) {
  const Loaded tokenizer(gpt2_with({{"tokenizer_config.json", R"({"added_tokens_decoder":
      {"2000": {"content": "<|new|>", "special": true, "rstrip": true}}})"}}));
  EXPECT_THAT(tokenizer.parse("<|new|> \n"), ElementsAre(2000));
  EXPECT_TRUE(tokenizer->is_control(2000));
  EXPECT_EQ(tokenizer->size(), 2001U);
  EXPECT_EQ(tokenizer->piece(1999), "");
}

TEST(Folder, RefusesTokensOutsideTheVocabulary) {
  EXPECT_THAT(error_of([] {
                Loaded{gpt2_with({{"generation_config.json", R"({"eos_token_id": 5000})"}})};
              }),
              HasSubstr("generation_config.json: eos_token_id is 5000"));
  EXPECT_THAT(
      error_of([] { Loaded{gpt2_with({{"tokenizer_config.json", R"({"eos_token": "<eos>"})"}})}; }),
      HasSubstr("the eos_token <eos> is not in tokenizer.json"));
}

Files patched(const std::string& name, const char* patch) {
  json tokenizer = read_data(name);
  tokenizer.merge_patch(json::parse(patch));
  return {{"tokenizer.json", tokenizer.dump()}};
}

TEST(Folder, ReadsOlderFiles) {
  json old = read_data("gpt2.json");
  old["model"].erase("type");
  for (json& merge : old["model"]["merges"])
    merge = merge[0].get<std::string>() + " " + merge[1].get<std::string>();
  old["post_processor"] =
      json::parse(R"({"type": "RobertaProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]})");
  const Loaded tokenizer(Files{{"tokenizer.json", "\uFEFF" + old.dump(2)}});
  EXPECT_EQ(tokenizer.parse("the river"), Loaded("gpt2.json").parse("the river"));
  EXPECT_THAT(tokenizer->encode_with_markers(""), ElementsAre(kBos, kEos));
}

TEST(Folder, RefusesWhatItCannotFollowByName) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"normalizer": {"type": "Nmt"}})", "normalizer Nmt is not supported"},
      {R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", "pre-tokenizer UnicodeScripts"},
      {R"({"pre_tokenizer": {"pretokenizers": [{"type": "ByteLevel"}, {"type": "Digits"}]}})",
       "Digits after ByteLevel"},
      {R"({"post_processor": {"type": "Other"}})", "post-processor Other"},
      {R"({"decoder": {"type": "CTC"}})", "decoder CTC"},
      {R"({"model": {"type": "WordLevel"}})", "model WordLevel"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "BPE with end_of_word_suffix"},
      {R"({"model": {"fuse_unk": 3}})", "fuse_unk cannot be 3"},
      {R"({"model": null})", "model is missing"},
      {R"({"model": {"merges": [["a", "none"]]}})", "merge 0 joins"},
      {R"({"model": {"merges": [["a", "b", "c"]]}})", "model.merges has an item of the wrong form"},
      {R"({"model": {"vocab": {"a": -1}}})", "model.vocab has an item of the wrong form"},
      {R"({"model": {"vocab": {"a": 1}}})", "the id 1 twice"},
      {R"({"model": {"vocab": {"a": 99999999999}}})", "the limit is"},
      {R"({"added_tokens": [{"id": -1, "content": "x"}]})", "has the id -1"},
      {R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}})", "damaged"},
      {R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "!!!!"}})", "not base64"},
      {R"({"normalizer": {"type": "Replace", "content": "", "pattern": {"Regex": "("}}})",
       "pattern ( is not valid"},
      {R"({"normalizer": {"type": "Replace", "content": "", "pattern": {"Regex": "[a&&b]"}}})",
       "not supported, from &&"},
      {R"({"normalizer": {"type": "Replace", "content": "", "pattern": {"Regex": "a{1,3}+"}}})",
       "not supported, from 3}+"}};
  for (const auto& fault : cases) {
    EXPECT_THAT(error_of([&] { Loaded{patched("gpt2.json", fault.first)}; }),
                AllOf(HasSubstr("tokenizer.json: "), HasSubstr(fault.second)));
  }
  EXPECT_THAT(error_of([] { Loaded{Files{}}; }), HasSubstr("has no tokenizer.json"));
  EXPECT_THAT(error_of([] { Loaded{Files{{"tokenizer.json", "{\"model\":"}}}; }),
              HasSubstr("not valid JSON"));
  EXPECT_THAT(error_of([] { Loaded{Files{{"tokenizer.json", std::string(1000, '[')}}}; }),
              HasSubstr("nested"));
}

TEST(Folder, RefusesRulesThatFeedOnEachOther) {
  json file = read_data("gpt2.json");
  const json doubling =
      json::parse(R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})");
  file["normalizer"] = {{"type", "Sequence"}, {"normalizers", std::vector<json>(60, doubling)}};
  const Loaded tokenizer(Files{{"tokenizer.json", file.dump()}});
  EXPECT_THAT(error_of([&] { tokenizer->encode_plain("a"); }), HasSubstr("16 times as long"));
}

TEST(Folder, RefusesACharacterMapThatInflatesTheText) {
  // It maps "a" to 59 times "b".
  std::string map = "DAAAAACAAQBhDQAAAAAAgGJi";
  for (int i = 0; i < 19; ++i) map += "YmJi";
  json file = read_data("gpt2.json");
  file["normalizer"] = {{"type", "Precompiled"}, {"precompiled_charsmap", map}};
  const Loaded tokenizer(Files{{"tokenizer.json", file.dump()}});
  EXPECT_EQ(tokenizer.decode(tokenizer.parse("the sea")), "the se" + std::string(59, 'b'));
  EXPECT_THAT(error_of([&] { tokenizer.parse("aaaa"); }), HasSubstr("16 times as long"));
}

// Searching the white space anew for each token would take an hour.
TEST(Folder, AddedTokensMayLieInWhiteSpaceThatOthersTake) {
  const Loaded tokenizer(patched("gpt2.json", R"({"added_tokens": [
      {"id": 900, "content": " ", "rstrip": true}, {"id": 901, "content": "\t"}]})"));
  std::string text;
  while (text.size() < 1 << 20) text += " \t";
  EXPECT_EQ(tokenizer.parse(text).size(), text.size());
}

TEST(Folder, AnyFieldOfTheWrongTypeIsAnErrorOrHarmless) {
  const std::vector<json> values = {
      nullptr, -1, 1e30, "", "x", true, json::array(), json::array({1}), json::object()};
  for (const char* name : {"options.json", "t5.json", "bert.json"}) {
    const json good = read_data(name);
    const json leaves = good.flatten();
    std::vector<std::string> places;
    for (const auto& leaf : leaves.items()) {
      const bool listed =
          leaf.key().starts_with("/model/vocab/") || leaf.key().starts_with("/model/merges/");
      if (!listed || leaf.key().contains("/9/")) places.push_back(leaf.key());
    }
    EXPECT_TRUE(rc::check(name, [&] {
      json bad = good;
      const json::json_pointer place(*rc::gen::elementOf(places));
      bad[*rc::gen::arbitrary<bool>() ? place : place.parent_pointer()] =
          values[*rc::gen::inRange<size_t>(0, values.size())];
      // Any other exception fails the property.
      error_of([&] {
        Loaded(Files{{"tokenizer.json", bad.dump()}})->encode_with_markers("the ﬁrst <s> Ж");
      });
    }));
  }
}

// Keys are below tokenizer.ggml; an empty value removes one.
Gguf tiny_gguf(const std::map<std::string, std::string>& changes) {
  std::map<std::string, std::string> values = changes;
  values.insert({{"model", gguf_text("gpt2")},
                 {"pre", gguf_text("gpt-2")},
                 {"tokens", gguf_texts({"a", "aa", "<1>", "<2>", "<3>", "[PAD5]"})},
                 {"token_type", gguf_integers({1, 1, 3, 3, 4, 5})},
                 {"merges", gguf_texts({"a a"})}});
  Gguf file;
  for (const auto& [key, value] : values) {
    if (!value.empty()) file.values["tokenizer.ggml." + key] = value;
  }
  return file;
}

TEST(Gguf, DeclaresEndTokensAndKinds) {
  const Loaded tokenizer(tiny_gguf({{"eos_token_id", gguf_integer(3)},
                                    {"eot_token_id", gguf_integer(2)},
                                    {"eom_token_id", gguf_integer(4)}}));
  EXPECT_THAT(Tokens(tokenizer->end_tokens().begin(), tokenizer->end_tokens().end()),
              ElementsAre(2, 3, 4));
  EXPECT_THAT(tokenizer.parse("aaa<1><3>"), ElementsAre(1, 0, 2, 4));
  EXPECT_TRUE(tokenizer->is_control(2));
  EXPECT_FALSE(tokenizer->is_control(4));
  EXPECT_EQ(tokenizer->piece(5), "");
}

TEST(Gguf, RestoresWhatTheConverterLeavesOut) {
  EXPECT_TRUE(Loaded(tiny_gguf({{"model", gguf_text("gemma4")}}))->is_control(4));
  const Gguf phi3 = tiny_gguf({{"model", gguf_text("llama")},
                               {"scores", gguf_integers({0, 0, 0, 0, 0, 0})},
                               {"unknown_token_id", gguf_integer(5)}});
  EXPECT_THAT(Loaded(phi3).parse("<1>\n<2>"), ElementsAre(2, 5, 3));
  EXPECT_THAT(Loaded(phi3, {.markers_strip_after = true}).parse("<1>\n<2>"), ElementsAre(2, 3));
}

TEST(Gguf, RefusesTokensChosenToCollide) {
  std::vector<std::string> tokens;
  for (int i = 0; tokens.size() < 2000; ++i) {
    const std::string token = std::to_string(i);
    if (static_cast<uint32_t>(std::hash<std::string>()(token)) < 1U << 28) tokens.push_back(token);
  }
  const Gguf file = tiny_gguf({{"tokens", gguf_texts(tokens)},
                               {"token_type", gguf_integers(std::vector(tokens.size(), 1))}});
  EXPECT_THAT(error_of([&] { Loaded{file}; }), HasSubstr("collide"));
}

TEST(Gguf, RefusesBadKeysByName) {
  const std::array<std::string, 3> cases[] = {
      {"pre", gguf_text("novel"), "pre-tokenizer novel"},
      {"model", gguf_text("rwkv"), "tokenizer model rwkv"},
      {"model", "", "there is no tokenizer"},
      {"model", gguf_text("llama"), "scores has 0 values for 6 tokens"},
      {"tokens", gguf_integers({1}), "tokens should be a list of strings"},
      {"tokens", gguf_texts({"a", "aa", "\xA9", "", "", ""}), "added token 2 should be UTF-8"},
      {"token_type", gguf_integers({1, 1, 1, 1, 1, 9}), "unknown type 9"},
      {"merges", "", "merges is missing"},
      {"merges", gguf_texts({"aa"}), "not two tokens"},
      {"eos_token_id", gguf_integer(6), "eos_token_id is 6, but the vocabulary has 6 tokens"}};
  for (const auto& fault : cases) {
    EXPECT_THAT(error_of([&] { Loaded{tiny_gguf({{fault[0], fault[1]}})}; }),
                AllOf(HasSubstr("m.gguf: "), HasSubstr(fault[2])));
  }
}

}  // namespace
}  // namespace tensai::test
