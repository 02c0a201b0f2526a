// How a model spells its tool calls. A reply's calls are
//
//   open  head ARGUMENTS tail  between  head ARGUMENTS tail  close
//
// and each of those parts is a pattern (see pattern.hpp).
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "host/text/chat/chat_template.hpp"
#include "host/text/spellings/spellings.hpp"
#include "tensai/text_rules.hpp"

namespace tensai {

struct Convention {
  enum class Shape {
    json,       // [TOOL_CALLS]f[ARGS]{"k": "v"}
    object,     // {"name": "f", "arguments": {"k": "v"}}, with its members in any order
    literal,    // f(k='v'), in the manner of a programming language
    tagged,     // <function=f><parameter=k>v</parameter>, where the schema tells a value's type
    addressed,  // a message to the tool, beside others for the user and for the model itself
  };

  Shape shape = Shape::json;
  std::string open, head, tail, close;
  std::optional<std::string> between;  // nothing if a turn has only one call

  // Of literal and tagged arguments. Each is: key_open KEY key_close VALUE value_close.
  std::string key_open, key_close, value_close;
  std::string string_word;  // in the hole of a key_close that tells the type, if that is a string
  std::string brackets, comma, quote;
  bool sorts_keys = false;
  bool has_cdata = false;  // XML's wrapper may stand around a value

  Spellings::Channels channels;  // of the addressed shape

  // The text that every first call starts with. Empty if that is only its name or its JSON.
  std::string marker() const;
};

// What a template prints for the calls of `sample_calls`, and nothing around them.
struct CallSamples {
  std::string one;
  std::string two;  // empty if it can't
};

// Calls whose names, keys and values no template prints by itself.
std::vector<ChatCall> sample_calls();
inline constexpr std::string_view kSampleParameters = R"({"type": "object", "properties": {
    "probed_b": {"type": "string", "description": "B"},
    "probed_a": {"type": "string", "description": "A"},
    "probed_c": {"type": "integer", "description": "C"}}, "required": ["probed_b"]})";

// Nothing if the samples have none of the shapes.
std::optional<Convention> derive_convention(const CallSamples& samples);

// For a template that does not print calls, but whose instructions mention a known marker.
std::optional<Convention> described_convention(std::string_view chat_template);
Convention declared_convention(const CallMarkers& markers);

// The family's own, or else the template's. Nothing if that shows the model no tools, or no way to
// call them. `ends` are the spellings of the tokens that end a reply.
std::optional<Convention> find_convention(const ChatTemplate& chat_template,
                                          std::string_view source, const CallMarkers& own = {},
                                          std::span<const std::string> ends = {});

// The two markers between which a template prints reasoning. Empty if it has no such pair.
ReasoningMarkers find_reasoning_markers(const ChatTemplate& chat_template);

// The calls as the model would have written them.
MarkedText spell_calls(const Convention& convention, std::span<const ChatCall> calls);

}  // namespace tensai
