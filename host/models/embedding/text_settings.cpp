#include "host/models/embedding/text_settings.hpp"

#include <cmath>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/embedding/modules.hpp"

namespace tensai {
namespace {

// 0 if it is absent, or so large that it means no limit.
size_t read_limit(const SettingsFile& file, std::string_view key) {
  const double value = file.number(key).value_or(HUGE_VAL);
  if (value > INT32_MAX) return 0;
  if (!(value >= 1))
    fail("{}: {} should be at least 1, but is {}", file.path().string(), key, value);
  return static_cast<size_t>(value);
}

TextSettings read_from_gguf(const SettingsFile& file) {
  const auto key = [](std::string_view name) { return text(kGgufTextSettings, name); };
  return {.most_tokens = read_limit(file, key("max_seq_length")),
          .dimensions = read_limit(file, key("truncate_dim")),
          .prefix = std::string(file.string(key("default_prompt")).value_or("")),
          .pools_prefix = !file.flag(key("exclude_prompt")).value_or(false),
          .lowercase = file.flag(key("do_lower_case")).value_or(false)};
}

std::string read_default_prompt(const SettingsFile& file) {
  const auto name = file.string("default_prompt_name");
  if (!name) return "";
  const auto prompt = file.string(text("prompts.", *name));
  if (!prompt) fail("{}: the default prompt {:.40} is not in prompts", file.path().string(), *name);
  return std::string(*prompt);
}

TextSettings read_from_folder(const std::filesystem::path& folder) {
  const auto read = [&](const char* name) { return SettingsFile::read_json(folder / name); };
  const SettingsFile encoder = read("sentence_bert_config.json");
  const SettingsFile model = read("config_sentence_transformers.json");
  TextSettings settings{
      .most_tokens = read_limit(encoder, "max_seq_length"),
      .dimensions = read_limit(model, "truncate_dim"),
      .prefix = read_default_prompt(model),
      .pools_prefix = read("1_Pooling/config.json").flag("include_prompt").value_or(true),
      .lowercase = encoder.flag("do_lower_case").value_or(false)};
  // Newer versions of the library keep the length with the tokenizer.
  if (settings.most_tokens == 0 && is_present(folder / kModulesFile)) {
    settings.most_tokens = read_limit(read("tokenizer_config.json"), "model_max_length");
  }
  return settings;
}

}  // namespace

TextSettings read_text_settings(const Checkpoint& checkpoint) {
  return checkpoint.container() == Container::gguf ? read_from_gguf(checkpoint.config())
                                                   : read_from_folder(checkpoint.path());
}

}  // namespace tensai
