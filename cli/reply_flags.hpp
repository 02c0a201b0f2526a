// The flags that shape a prompt and its reply.
#pragma once

#include <optional>

#include "cli/arguments.hpp"
#include "host/inference/generate/dialogue.hpp"

namespace tensai::cli {

inline constexpr Flag kMaxTokens{"n", "N", "the most tokens in a reply", "4096"};
inline constexpr Flag kSystem{"system", "TEXT", "the system message (default: the template's own)"};
inline constexpr Flag kTool{"tool", "wikipedia", "let the model look things up on Wikipedia"};
inline constexpr Flag kChatTemplate{"chat-template", "FILE",
                                    "a Jinja template to use in place of the model's"};

FlagList chat_flags();
ChatOptions chat_options(const Arguments& arguments);
std::optional<TemplateSource> user_template(const Arguments& arguments);

FlagList tool_flags();
std::vector<LocalTool> local_tools(const Arguments& arguments);

FlagList speculation_flags();
// `model_options`, with what those flags say.
ModelOptions replying_model_options(const Arguments& arguments);

FlagList sampling_flags();
// Throws the UsageError that `sampling_options` would, so that it comes before any download.
void check_sampling_flags(const Arguments& arguments);
SamplingOptions sampling_options(const Arguments& arguments, const OpenedModel& model);

}  // namespace tensai::cli
