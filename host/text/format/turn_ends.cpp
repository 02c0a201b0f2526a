#include "host/text/format/turn_ends.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tensai/error.hpp"

namespace tensai {
namespace {

constexpr std::string_view kAnswer = R"({"role": "assistant", "content": "The answer."})";
constexpr std::string_view kNextQuestion = R"({"role": "user", "content": "!"})";
constexpr std::string_view kTools = R"("tools": [{"type": "function", "function": {"name": "f",
    "description": "?", "parameters": {"type": "object", "required": ["k"],
    "properties": {"k": {"type": "string", "description": "?"}}}}}],)";
constexpr std::string_view kCall = R"({"id": "call00001", "type": "function",
    "function": {"name": "f", "arguments": {"k": "The value"}}})";
constexpr std::string_view kResult =
    R"({"role": "tool", "tool_call_id": "call00001", "name": "f", "content": "!"})";

class Prober {
 public:
  Prober(const RenderChat& render, const Tokenizer& tokenizer)
      : render_(render), tokenizer_(tokenizer) {}

  // Some templates close no turn. Their models end one by opening the next.
  std::optional<Token> after_answer() const {
    const auto closed = tokens_after("The answer.", "", kAnswer);
    if (!closed) return std::nullopt;
    if (!closed->empty()) return control_at(*closed, 0);
    const auto next = tokens_after("The answer.", "", joined(kAnswer, kNextQuestion));
    return next ? control_at(*next, 0) : std::nullopt;
  }

  std::optional<Token> after_calls() const {
    const auto closed = tokens_after("The value", kTools, calling(kCall));
    if (!closed || closed->empty()) return std::nullopt;
    if (const auto last = control_at(*closed, closed->size() - 1)) {
      // A marker that closes each call would end the reply before a second one.
      const auto twice = tokens_after("The value", kTools, calling(joined(kCall, kCall)));
      const bool ends_turn = twice && std::ranges::count(*twice, *last) == 1;
      return ends_turn ? last : std::nullopt;
    }
    const auto next = tokens_after("The value", kTools, joined(calling(kCall), kResult));
    if (!next || std::ranges::mismatch(*closed, *next).in1 != closed->end()) return std::nullopt;
    return control_at(*next, closed->size());
  }

 private:
  static std::string joined(std::string_view first, std::string_view second) {
    return fmt::format("{}, {}", first, second);
  }
  static std::string calling(std::string_view calls) {
    return fmt::format(R"({{"role": "assistant", "content": "", "tool_calls": [{}]}})", calls);
  }

  std::optional<Token> control_at(const std::vector<Token>& tokens, size_t index) const {
    if (index < tokens.size() && tokenizer_.is_control(tokens[index])) return tokens[index];
    return std::nullopt;
  }

  // What the template prints after `text`, less white space, when `messages` follow a question.
  std::optional<std::vector<Token>> tokens_after(std::string_view text, std::string_view tools,
                                                 std::string_view messages) const {
    std::string rendered;
    try {
      rendered = render_(ChatRequest::parse(fmt::format(
                             R"({{{} "add_generation_prompt": false,
                                  "messages": [{{"role": "user", "content": "?"}}, {}]}})",
                             tools, messages)))
                     .text;
    } catch (const Error&) {
      return std::nullopt;
    }
    const size_t start = rendered.find(text);
    if (start == std::string::npos) return std::nullopt;
    std::vector<Token> tokens = tokenizer_.encode({rendered.substr(start + text.size())});
    std::erase_if(tokens, [&](Token token) {
      return tokenizer_.piece(token).find_first_not_of(" \n") == std::string_view::npos;
    });
    return tokens;
  }

  const RenderChat& render_;
  const Tokenizer& tokenizer_;
};

}  // namespace

std::vector<Token> find_turn_ends(const RenderChat& render, const Tokenizer& tokenizer) {
  const Prober prober(render, tokenizer);
  std::vector<Token> tokens;
  for (const std::optional<Token> token : {prober.after_answer(), prober.after_calls()}) {
    if (token) tokens.push_back(*token);
  }
  return tokens;
}

}  // namespace tensai
