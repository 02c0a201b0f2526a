// The flags that shape a prompt and its reply.
#pragma once

#include <optional>

#include "cli/arguments.hpp"
#include "host/inference/generate/dialogue.hpp"
#include "host/models/catalog/local_models.hpp"

namespace tensai::cli {

inline constexpr Flag kMaxTokens{"n", "N", "the most tokens in a reply", "4096"};
inline constexpr Flag kSystem{"system", "TEXT", "the system message (default: the template's own)"};
inline constexpr Flag kTool{"tool", "wikipedia", "let the model look things up on Wikipedia"};
inline constexpr Flag kChatTemplate{"chat-template", "FILE",
                                    "a Jinja template to use in place of the model's"};

// For `run` and `chat`, what follows starts from the defaults that are stored with -model: its
// system prompt, its parameters and its projector. That model may be downloaded for them. Other
// commands get the flags alone.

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
// Those, with -n and stop strings. `stored` is the store's entry for `model`.
ReplyOptions reply_options(const Arguments& arguments, const OpenedModel& model,
                           const LocalModel& stored);
// That entry for -model. It is empty for a model that does not exist, which opening reports.
const LocalModel& stored_model(const Arguments& arguments);

}  // namespace tensai::cli
