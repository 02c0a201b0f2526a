// What a convention's file provides, and what it builds on.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/constraint/notation.hpp"
#include "host/constraint/rules.hpp"
#include "host/tools/input.hpp"
#include "host/tools/tools.hpp"

namespace tensai {

// Gathers events, joining neighbours of one kind.
class Events {
 public:
  void add(ReplyEvent::Kind kind, std::string_view text);
  void begin_call(std::string_view name);
  void arguments(std::string_view json) { add(ReplyEvent::Kind::arguments, json); }

  size_t calls() const { return calls_; }
  std::vector<ReplyEvent> take();

 private:
  std::vector<ReplyEvent> events_;
  size_t calls_ = 0;
};

// Each declared tool's parameters, by its name.
using Declarations = std::map<std::string, std::string, std::less<>>;

// Reads one call, leaving in the input what it can't judge yet.
class CallReader {
 public:
  // Once a call has begun it is too late for not_a_call. At the end of the input, `more` means
  // `done` if one has begun, and not_a_call if none has.
  enum class Progress { more, done, not_a_call };

  virtual ~CallReader() = default;
  virtual Progress read(Input& input, Events& events) = 0;
};

// Text with a meaning outside a call.
struct Sign {
  enum class Where { anywhere, first, after_call };  // first: at the start, or after a call

  std::string text;
  // Without one, the sign is just dropped.
  std::function<std::unique_ptr<CallReader>()> reader;
  Where where = Where::anywhere;
  bool is_part_of_call = false;  // the reader starts at the sign, not after it
  bool last_resort = false;      // only for a reply without the convention's marker
};

struct Convention {
  bool (*recognizes)(std::string_view chat_template);
  std::string_view marker;  // that opens a call
  // The declarations outlive the signs and their readers.
  std::function<std::vector<Sign>(const Declarations& tools)> signs;
  bool calls_in_reasoning = false;  // its models may call without closing their reasoning
  bool drops_text_after_call = false;

  // For forcing a call.
  enum class Start { after_any_text, own_message, bare_json };
  Start start = Start::after_any_text;
  const Notation* notation = &kJson;
  std::function<Rule(Rules& rules, std::string_view name, Rule arguments)> call_rule;
  std::string_view before_calls;
  std::optional<std::string_view> between_calls;  // nothing if a reply has only one
  std::string_view after_calls;

  // With thinking on, a prompt with this ending goes on with that addition.
  std::string_view prompt_ending;
  std::string_view prompt_addition;
};

extern const Convention kGemma4;
extern const Convention kHarmony;
extern const Convention kHermes;
extern const Convention kK2Horizon;
extern const Convention kLlama3;
extern const Convention kMistral;
extern const Convention kMistralArgs;
extern const Convention kQwenXml;
// Lives as long as the process, like those.
const Convention& declared_convention(const CallMarkers& markers);

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace tensai
