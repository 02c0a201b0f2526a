// Conventions that can't be derived, since the template never prints a call.
#include "host/tools/convention.hpp"
#include "host/tools/input.hpp"

namespace tensai {
namespace {

using Shape = Convention::Shape;

Convention in_tags(std::string head, std::string tail, std::string key_open, std::string key_close,
                   std::string value_close) {
  return {.shape = Shape::tagged,
          .head = std::move(head),
          .tail = std::move(tail),
          .between = "\n",
          .key_open = std::move(key_open),
          .key_close = std::move(key_close),
          .value_close = std::move(value_close)};
}

Convention as_literals(Convention around, std::string brackets, std::string key_close,
                       std::string quote) {
  around.shape = Shape::literal;
  around.brackets = std::move(brackets);
  around.key_close = std::move(key_close);
  around.comma = around.brackets == "()" ? ", " : ",";
  around.quote = std::move(quote);
  return around;
}

}  // namespace

Convention declared_convention(const CallMarkers& markers) {
  const std::string start = "{\"name\": \"\1\", \"arguments\": ";
  if (markers.in_list) {
    return {Shape::object, markers.opener + '[', start, "}", ']' + markers.closer, ", "};
  }
  return {Shape::object, "", markers.opener + start, '}' + markers.closer, "", ""};
}

std::optional<Convention> described_convention(std::string_view chat_template) {
  const auto has = [&](std::string_view marker) { return mentions(chat_template, marker); };
  if (has("<function=") && has("<parameter=")) {
    return in_tags("<tool_call>\n<function=\1>", "\n</function>\n</tool_call>",
                   "\n<parameter=", ">\n", "\n</parameter>");
  }
  if (has("<tool_call>") && has("<arg_key>")) {
    return in_tags("<tool_call>\1", "</tool_call>", "<arg_key>", "</arg_key><arg_value>",
                   "</arg_value>");
  }
  if (has("<|tool_call>")) {
    return as_literals({.head = "<|tool_call>call:\1", .tail = "<tool_call|>", .between = ""}, "{}",
                       ":", "<|\"|>");
  }
  if (has("List of tools: ")) {
    return as_literals({{}, "<|tool_call_start|>[", "\1", "", "]<|tool_call_end|>", ", "}, "()",
                       "=", "\"");
  }
  if (has("[TOOL_CALLS]") && has("[ARGS]")) {
    return Convention{.head = "[TOOL_CALLS]\1[ARGS]", .between = ""};
  }
  for (const char* opener : {"[TOOL_CALLS]", "<|tool_call|>"}) {
    if (has(opener)) return declared_convention({opener, "", true});
  }
  // Other conventions use this tag too.
  if (!has("<tool_call>") || has("<tool_calls>") || has("<invoke")) return std::nullopt;
  Convention hermes = declared_convention({"<tool_call>\n", "\n</tool_call>"});
  hermes.between = "\n";
  return hermes;
}

}  // namespace tensai
