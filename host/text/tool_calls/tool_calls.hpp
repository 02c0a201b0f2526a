#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/text/constraint/grammar.hpp"
#include "host/text/tool_calls/convention.hpp"

namespace tensai {

// Nine random letters and digits, the only form that Mistral's templates take back.
std::string make_call_id();

struct Tool {
  std::string name;
  std::string parameters = "{}";  // a JSON Schema
  bool strict = false;            // see SchemaOptions
};

struct CallOptions {
  std::optional<std::string> name;   // of the one tool to call, once
  bool parallel = true;              // whether several calls may come, if the convention has that
  std::optional<Grammar> or_answer;  // what the reply may be instead of calls
  bool or_text = false;  // whether any text may come before them or instead, and only strict tools
                         // are held to their schemas
};

// The replies that call these tools with valid arguments: tool_choice "required", or a named one.
// Fails for an unknown name, and for a strict tool's bad schema, naming the tool.
Grammar call_grammar(const Convention& convention, const std::vector<Tool>& tools,
                     const CallOptions& options = {});

struct ReplyEvent {
  enum class Kind { reasoning, content, call, arguments };

  Kind kind;
  std::string text;  // for a call, the tool's name; for arguments, the next part of their JSON
  size_t index = 0;  // of the call, from 0

  bool operator==(const ReplyEvent&) const = default;
};

// Finds the tool calls in a reply as it arrives. However the reply is cut into pieces, the events
// join to the same. A reply ends after its calls: whatever else follows them is dropped.
class CallParser {
 public:
  // The convention must outlive it.
  CallParser(const Convention& convention, const std::vector<Tool>& tools);
  CallParser(CallParser&&) noexcept;
  CallParser& operator=(CallParser&&) noexcept;
  ~CallParser();

  // Takes the two halves of a ReplyText, as Reply or ReasoningSplitter returns them.
  std::vector<ReplyEvent> push(std::string_view reasoning, std::string_view answer);

  // After a reply that was cut short, unfinished arguments are left unfinished.
  enum class Ending { complete, cut_short };
  // What was held back.
  std::vector<ReplyEvent> finish(Ending ending);

  // False if this much more of the answer, and then perhaps its end, would leave the open call
  // with no reading at all. It changes nothing.
  bool has_reading_after(std::string_view answer, bool ends) const;

  // How many have begun.
  size_t calls() const;
  // Whether the last one's arguments are no whole JSON object, so that it must not be run.
  bool has_unfinished_call() const;
  // Whether the rest of the reply would be dropped.
  bool is_over() const;

 private:
  class Scanner;

  std::unique_ptr<Scanner> scanner_;
};

}  // namespace tensai
