// What a model's publisher stored beside its weights, from either container.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tensai {

class Checkpoint;

struct StoredTemplates {
  std::optional<std::string> standard;
  // A few models have a second template, for conversations with tools.
  std::optional<std::string> tool_use;
};

// The Jinja source of the model's chat templates.
StoredTemplates stored_chat_templates(const Checkpoint& checkpoint);

struct StoredSampling {
  std::optional<double> temperature;  // zero where the model says `do_sample: false`
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repeat_penalty;
};

StoredSampling stored_sampling(const Checkpoint& checkpoint);

}  // namespace tensai
