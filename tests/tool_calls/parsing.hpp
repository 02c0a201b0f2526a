#pragma once

#include <gmock/gmock.h>

#include "host/text/format/reasoning.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai::test {

using Ending = CallParser::Ending;
using Calls = std::vector<std::pair<std::string, std::string>>;

inline const char* const kParameters = R"({"type": "object", "$defs": {"Code": {"type": "string"}},
  "properties": {
    "zip": {"$ref": "#/$defs/Code"}, "code": {"type": "string"}, "count": {"type": "integer"},
    "ratio": {"type": "number"}, "on": {"type": "boolean"}, "nested": {"type": "object"},
    "list": {"type": "array", "items": {"type": "string"}}, "untyped": {"description": "any"},
    "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}}})";
inline const std::vector<Tool> kTools = {{"f", kParameters}, {"now"}};

struct Parsed {
  std::string reasoning;
  std::string content;
  Calls calls;
  bool unfinished = false;

  bool operator==(const Parsed&) const = default;

  void add(const std::vector<ReplyEvent>& events) {
    using Kind = ReplyEvent::Kind;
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

inline void PrintTo(const Parsed& parsed, std::ostream* out) {
  *out << testing::PrintToString(
      std::tie(parsed.reasoning, parsed.content, parsed.calls, parsed.unfinished));
}

struct Setting {
  const Convention& convention;
  std::string prompt;
  Ending ending = Ending::complete;
  std::vector<Tool> tools = kTools;
  ReasoningMarkers reasoning;
};

inline Parsed parse_pieces(const Setting& setting, const std::vector<std::string_view>& pieces) {
  ReasoningSplitter splitter(
      {setting.prompt}, [](std::string_view) { return false; }, setting.reasoning);
  CallParser parser(setting.convention, setting.tools);
  Parsed parsed;
  const auto push = [&](const ReplyText& text) {
    parsed.add(parser.push(text.reasoning, text.answer));
  };
  for (const std::string_view piece : pieces) push(splitter.push(piece));
  push(splitter.finish());
  parsed.add(parser.finish(setting.ending));
  parsed.unfinished = parser.has_unfinished_call();
  EXPECT_EQ(parser.calls(), parsed.calls.size());
  return parsed;
}

// Also checks that it is the same cut in two anywhere, and a byte at a time.
inline Parsed parse(const Setting& setting, std::string_view reply) {
  Parsed whole = parse_pieces(setting, {reply});
  std::vector<std::string_view> bytes;
  for (size_t cut = 0; cut < reply.size(); ++cut) {
    const Parsed in_two = parse_pieces(setting, {reply.substr(0, cut), reply.substr(cut)});
    EXPECT_EQ(in_two, whole) << reply << " cut at " << cut;
    if (in_two != whole) return whole;
    bytes.push_back(reply.substr(cut, 1));
  }
  EXPECT_EQ(parse_pieces(setting, bytes), whole) << reply;
  return whole;
}

}  // namespace tensai::test
