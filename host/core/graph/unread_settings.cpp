#include "host/core/graph/unread_settings.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "tensai/error.hpp"

namespace tensai {
namespace {

// Each list of words has a space at both ends.

// Keys that are dealt with elsewhere: by the host, or by the check of each tensor's shape. Then
// those with which transformers steers its own loading and generating.
constexpr std::string_view kHarmlessKeys =
    " model_type architectures pooling_type vocab_size tie_word_embeddings attention.value_length "
    "attention.value_length_swa auto_map sentence_transformers task_specific_params "
    "chunk_size_feed_forward tie_encoder_decoder is_encoder_decoder return_dict torchscript "
    "output_attentions output_hidden_states output_past output_scores output_router_logits "
    "problem_type finetuning_task prefix tokenizer_class name_or_path use_bfloat16 "
    "max_length min_length max_new_tokens do_sample early_stopping num_beams num_beam_groups "
    "temperature top_k top_p typical_p no_repeat_ngram_size encoder_no_repeat_ngram_size "
    "num_return_sequences return_dict_in_generate remove_invalid_values bad_words_ids "
    "suppress_tokens begin_suppress_tokens ";

// Of training, of bookkeeping, and of towers and heads that are not run.
constexpr std::string_view kHarmlessWords =
    " dropout pdrop initializer init loss checkpointing pretraining penalty "
    "dtype version cache implementation quantization transformers unsloth "
    "labels id2label label2id vision image video audio mm mtp ";

constexpr std::string_view kComputingWords =
    " rope rotary mrope theta position positional alibi attention attn causal bidirectional window "
    "sliding qk qkv kv head heads norm layernorm eps epsilon scale scaling scalar multiplier "
    "factor "
    "mscale softcap softcapping logit logits clamp clip act activation swiglu mlp gate gating "
    "expert experts moe router layer layers residual embedding embeddings parallel sparse ssm ";

bool is_listed(std::string_view word, std::string_view list) {
  return list.contains(text(' ', word, ' '));
}

bool has_word_in(std::string key, std::string_view list) {
  std::ranges::replace(key, '.', '_');
  return std::ranges::any_of(std::views::split(key, '_'), [&](const auto& word) {
    return is_listed({word.begin(), word.end()}, list);
  });
}

// Whether `test` holds for the key, or for one of the objects that it lies in.
bool holds_along(std::string_view key, const auto& test) {
  for (size_t end = key.size(); end != std::string_view::npos && end != 0;
       end = key.rfind('.', end - 1)) {
    if (test(key.substr(0, end))) return true;
  }
  return false;
}

// Zero, no items, or no layer other than a plain one.
bool asks_for_nothing(const Setting& value) {
  if (const auto* types = std::get_if<std::vector<std::string_view>>(&value)) {
    return std::ranges::count(*types, "full_attention") == std::ssize(*types);
  }
  return value == Setting(int64_t{0}) || value == Setting(0.0) ||
         value == Setting(std::vector<double>());
}

bool is_harmless(std::string_view key, const Setting& value) {
  const auto ends_with = [&](std::string_view suffix) { return key.ends_with(suffix); };
  // A bias that the checkpoint has is used, whatever a flag says.
  const bool is_bias_flag = ends_with("_bias") && std::holds_alternative<bool>(value);
  return key.starts_with('_') || is_bias_flag || asks_for_nothing(value) ||
         std::ranges::any_of(std::array{"_token_id", "_token_ids", "_token_index"}, ends_with) ||
         holds_along(key, [](std::string_view part) { return is_listed(part, kHarmlessKeys); }) ||
         has_word_in(std::string(key), kHarmlessWords);
}

}  // namespace

std::vector<UnreadSetting> find_unread_settings(const Checkpoint& checkpoint,
                                                const std::set<std::string, std::less<>>& asked,
                                                const std::string& prefix) {
  const bool is_gguf = checkpoint.container() == Container::gguf;
  const std::string section = !prefix.empty() ? prefix
                              : is_gguf       ? text(checkpoint.architecture(), '.')
                                              : "text_config.";
  // A multimodal config may repeat its text model's settings at the top level.
  const auto was_asked = [&](std::string_view key) {
    return asked.contains(key) || asked.contains(text(section, key));
  };
  std::vector<UnreadSetting> unread;
  for (const auto& [full_key, value] : checkpoint.settings()) {
    std::string_view key = full_key;
    if (key.starts_with(section)) {
      key.remove_prefix(section.size());
    } else if (is_gguf || !prefix.empty()) {
      continue;
    }
    if (holds_along(key, was_asked) || is_harmless(key, value)) continue;
    const bool is_on = value != Setting(false) && value != Setting(1.0);
    unread.push_back({full_key, is_on && has_word_in(std::string(key), kComputingWords)});
  }
  return unread;
}

}  // namespace tensai
