// One convention of each shape, from calls as published templates print them.
#pragma once

#include <fmt/core.h>

#include "host/text/tool_calls/convention.hpp"

namespace tensai::test {

// In `call`, {0} stands for the name and {1} for the arguments' JSON.
inline Convention convention_of(const std::string& open, std::string_view call,
                                const std::string& between, const std::string& close) {
  const auto spelled = [&](const ChatCall& sample) {
    return fmt::format(fmt::runtime(call), sample.name, sample.arguments);
  };
  const std::string first = open + spelled(sample_calls()[0]);
  const std::string both = between == "never" ? "" : first + between + spelled(sample_calls()[1]);
  return derive_convention({first + close, both + close}).value();
}

inline const Convention kHermes = convention_of(
    "", "<tool_call>\n{{\"name\": \"{0}\", \"arguments\": {1}}}\n</tool_call>", "\n", "");
inline const Convention kLlama3 =
    convention_of("", R"({{"name": "{0}", "parameters": {1}}})", "never", "");
inline const Convention kMistral =
    convention_of("[TOOL_CALLS][", R"({{"name": "{0}", "arguments": {1}}})", ", ", "]");
inline const Convention kMistralArgs = convention_of("", "[TOOL_CALLS]{0}[ARGS]{1}", "", "");
inline const Convention kHarmony =
    convention_of("", "to=functions.{0}<|channel|>commentary json<|message|>{1}", "never", "");
inline const Convention kGemma4 = convention_of(
    "",
    R"(<|tool_call>call:{0}{{probed_a:<|"|>text_a<|"|>,probed_b:<|"|>text_b<|"|>,probed_c:7777}})"
    "<tool_call|>",
    "", "");
inline const Convention kPython = convention_of(
    "<|tool_call_start|>[", "{0}(probed_b='text_b', probed_a='text_a', probed_c=7777)", ", ",
    "]<|tool_call_end|>");
inline const Convention kQwenXml = convention_of(
    "",
    "<tool_call>\n<function={0}>\n<parameter=probed_b>\ntext_b\n</"
    "parameter>\n<parameter=probed_a>\n"
    "text_a\n</parameter>\n<parameter=probed_c>\n7777\n</parameter>\n</function>\n</tool_call>",
    "\n", "");
inline const Convention kK2Horizon = convention_of(
    "<ifm|tool_calls>\n",
    "<ifm|tool_call>{0}\n<ifm|arg_key>probed_b</ifm|arg_key>\n<ifm|arg_value>text_b</"
    "ifm|arg_value>\n"
    "<ifm|arg_key>probed_a</ifm|arg_key>\n<ifm|arg_value>text_a</ifm|arg_value>\n"
    "<ifm|arg_key>probed_c</ifm|arg_key>\n<ifm|arg_value>7777</ifm|arg_value>\n</ifm|tool_call>",
    "\n", "\n</ifm|tool_calls>");

}  // namespace tensai::test
