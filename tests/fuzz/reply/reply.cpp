// What a model writes. Three bytes choose the convention, the prompt's ending and the mode; then
// come a stop string, a byte 1 and the reply.
#include <nlohmann/json.hpp>

#include "host/text/tokenizer/unicode.hpp"
#include "host/text/tool_calls/tool_calls.hpp"
#include "tests/constraint/steering.hpp"
#include "tests/tool_calls/conventions.hpp"

namespace tensai::fuzz {
namespace {

using Kind = ReplyEvent::Kind;
using Pieces = std::vector<std::string>;

constexpr std::array kPrompts{"", "<think>\n", "<|start|>assistant", "<|channel>thought\n"};
// The last two hold the reply to a strict tool's grammar.
enum Mode { kComplete, kCutShort, kMayCall, kMustCall, kModes };

struct Example {
  const Convention* convention;
  std::string reply;
};

const std::vector<Example>& examples() {
  const std::string call = R"({"name": "f", "arguments": {"a": 1, "b": "é\n😀"}})";
  using namespace test;
  static const Convention declared = declared_convention({"<<do>", "</do>"});
  static const std::vector<Example> all{
      {&kPython, "<|tool_call_start|>[f(a=1, b='é', c=[1.5]), f(a=2)]<|tool_call_end|>"},
      {&kHermes, "So.<tool_call>\n" + call + "\n</tool_call>"},
      {&kHermes, "<think> a </think>\n```json\n" + call + "\n```"},
      {&kQwenXml,
       "<tool_call>\n<function=f>\n<parameter=a>\n1\n</parameter>\n<parameter=b>\nnull é\n"
       "</parameter>\n</function>\n</tool_call>"},
      {&kK2Horizon,
       "<ifm|tool_calls>\n<ifm|tool_call>f\n<ifm|arg_key>a</ifm|arg_key>\n"
       "<ifm|arg_value>1</ifm|arg_value>\n</ifm|tool_call>\n</ifm|tool_calls>"},
      {&kGemma4, R"(<|tool_call>call:f{a:1,b:<|"|>é<|"|>,c:[1.5,2]}<tool_call|>)"},
      {&kHarmony,
       "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>commentary "
       R"(to=functions.f <|constrain|>json<|message|>{"a": 1})"},
      {&kLlama3, R"({"name": "f", "parameters": {"a": 1}})"},
      {&kMistral, "[TOOL_CALLS][" + call + ", " + call + "]"},
      {&kMistralArgs, R"([TOOL_CALLS]f[ARGS]{"a": 1})"},
      {&declared, "<<<do>" + call + "</do>"}};
  return all;
}

std::vector<Tool> tools(bool strict) {
  return {{"f", R"({"required": ["a"], "properties": {"a": {"type": "integer"},
              "b": {"type": ["string", "null"]}, "c": {"items": {"type": "number"}}}})",
           strict}};
}

struct Parsed {
  ReplyText text;
  std::vector<std::pair<std::string, std::string>> calls;
  bool complete = false;

  bool operator==(const Parsed&) const = default;

  void add(const std::vector<ReplyEvent>& events) {
    for (const auto& [kind, piece, index] : events) {
      require(!piece.empty() && unicode::is_valid(piece), "an event has whole characters");
      if (kind == Kind::reasoning) text.reasoning += piece;
      if (kind == Kind::content) text.answer += piece;
      if (kind == Kind::call) calls.emplace_back(piece, "");
      if (kind == Kind::arguments) calls.at(index).second += piece;
    }
  }
};

Pieces characters_of(std::string_view bytes) {
  const test::SmallVocabulary& vocabulary = test::small_vocabulary();
  TextDecoder decoder(vocabulary.tokenizer);
  Pieces pieces;
  for (const char byte : bytes) pieces.push_back(decoder.push(vocabulary.of(byte)));
  pieces.push_back(decoder.finish());
  return pieces;
}

Pieces grouped(const Pieces& pieces, size_t first_size, size_t size) {
  Pieces groups(1);
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i >= first_size && (i - first_size) % size == 0) groups.emplace_back();
    groups.back() += pieces[i];
  }
  return groups;
}

std::string decoded(std::string_view bytes) {
  return grouped(characters_of(bytes), SIZE_MAX, 1)[0];
}

void check_free_reply(const Convention& convention, const std::string& prompt, Mode mode,
                      const std::string& stop, std::string_view reply) {
  const auto parse = [&](const Pieces& pieces) {
    ReasoningSplitter splitter({prompt}, [](std::string_view) { return false; });
    StopStrings stops(stop.empty() ? Pieces{} : Pieces{stop});
    CallParser parser(convention, tools(false));
    Parsed parsed;
    const auto push = [&](const ReplyText& text) {
      if (stops.found().empty()) parsed.add(parser.push(text.reasoning, stops.push(text.answer)));
    };
    for (const std::string& piece : pieces) push(splitter.push(piece));
    push(splitter.finish());
    parsed.add(parser.push("", stops.finish()));
    using enum CallParser::Ending;
    parsed.add(parser.finish(mode == kComplete && stops.found().empty() ? complete : cut_short));
    parsed.complete = !parser.has_unfinished_call();
    return parsed;
  };
  const std::string text = decoded(reply);
  require(text == reply || !unicode::is_valid(reply), "valid text is decoded as it is");
  const Parsed whole = parse({text});
  const Pieces pieces = characters_of(reply);
  const size_t cut = std::hash<std::string>()(text) % pieces.size();
  for (const Pieces& split :
       {pieces, grouped(pieces, cut % 7, 7), grouped(pieces, cut, SIZE_MAX)}) {
    require(parse(split) == whole, "the result is the same wherever the text is cut");
  }
  if (!whole.complete) return;
  for (const auto& [name, arguments] : whole.calls) {
    require(nlohmann::json::accept(arguments), "finished arguments are JSON");
  }
}

void check_strict_reply(const Convention& convention, const std::string& prompt, Mode mode,
                        std::string_view wish) {
  const Grammar grammar = call_grammar(convention, tools(true), {.or_text = mode == kMayCall});
  const Reply reply = test::steer(grammar, prompt, wish);
  if (reply.finish() != Finish::end_token) return;
  CallParser parser(convention, tools(true));
  Parsed parsed;
  parsed.add(parser.push(reply.text().reasoning, reply.text().answer));
  parsed.add(parser.finish(CallParser::Ending::complete));
  require(mode == kMayCall || !parsed.calls.empty(), "a required call is read as one");
  for (const auto& [name, arguments] : parsed.calls) {
    const auto value = nlohmann::json::parse(arguments, nullptr, false);
    require(name == "f" && value.contains("a") && value["a"].is_number(),
            "a strict tool's arguments are JSON, and meet its schema");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (size_t index = 0; index < examples().size(); ++index) {
    const auto& [convention, reply] = examples()[index];
    for (char mode = 0; mode < kModes; ++mode) {
      const std::string choices{static_cast<char>(index),
                                convention == &test::kHarmony ? '\2' : '\0', mode};
      all.push_back(text(choices, mode == kCutShort ? "1, \"b" : "", '\1', reply));
    }
  }
  return all;
}

void exercise(std::string_view input) {
  if (input.size() < 3) return;
  const auto choice = [&](size_t at, size_t count) {
    return static_cast<uint8_t>(input[at]) % count;
  };
  const Convention& convention = *examples()[choice(0, examples().size())].convention;
  const std::string prompt = kPrompts.at(choice(1, kPrompts.size()));
  const auto mode = static_cast<Mode>(choice(2, kModes));
  const size_t stop_end = std::min(input.find('\1', 3), input.size() - 1);
  const std::string_view reply = input.substr(stop_end + 1);
  if (mode >= kMayCall) return check_strict_reply(convention, prompt, mode, reply);
  check_free_reply(convention, prompt, mode, decoded(input.substr(3, stop_end - 3)), reply);
}

}  // namespace tensai::fuzz
