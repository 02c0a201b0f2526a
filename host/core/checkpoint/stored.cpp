#include "host/core/checkpoint/stored.hpp"

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr size_t kMaxTemplateBytes = size_t{1} << 20;

std::optional<std::string> read_template_file(const std::filesystem::path& path) {
  if (!is_present(path)) return std::nullopt;
  const Mapping file = map_text_file(path, kMaxTemplateBytes);
  // Any text is a valid template, even a server's "Entry not found".
  if (!file.text().contains("{{")) {
    fail("{} is no chat template, since it has no {{{{ }}}}; download it again", path.string());
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return std::string(
      file.text().substr(file.text().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
}

// `chat_template` is one template, or a list of names and templates.
StoredTemplates templates_in(const SettingsFile& file) {
  StoredTemplates found;
  for (size_t index = 0;; ++index) {
    const auto name = file.string(fmt::format("chat_template.{}.name", index));
    if (!name) break;
    const auto source = file.string(fmt::format("chat_template.{}.template", index));
    if (name == "default") found.standard = source;
    if (name == "tool_use") found.tool_use = source;
  }
  if (!found.standard) found.standard = file.string("chat_template");
  return found;
}

}  // namespace

StoredTemplates stored_chat_templates(const Checkpoint& checkpoint) {
  StoredTemplates found;
  if (checkpoint.container() == Container::gguf) {
    found.standard = checkpoint.config().string("tokenizer.chat_template");
    found.tool_use = checkpoint.config().string("tokenizer.chat_template.tool_use");
    return found;
  }
  found.standard = read_template_file(checkpoint.path() / "chat_template.jinja");
  found.tool_use =
      read_template_file(checkpoint.path() / "additional_chat_templates/tool_use.jinja");
  for (const char* name : {"tokenizer_config.json", "chat_template.json"}) {
    if (found.standard || found.tool_use) break;
    found = templates_in(SettingsFile::read_json(checkpoint.path() / name));
  }
  return found;
}

StoredSampling stored_sampling(const Checkpoint& checkpoint) {
  if (checkpoint.container() == Container::gguf) {
    const SettingsFile& file = checkpoint.config();
    return {.temperature = file.number("general.sampling.temp"),
            .top_k = file.integer("general.sampling.top_k"),
            .top_p = file.number("general.sampling.top_p"),
            .min_p = file.number("general.sampling.min_p"),
            .repeat_penalty = file.number("general.sampling.penalty_repeat")};
  }
  const auto file = SettingsFile::read_json(checkpoint.path() / "generation_config.json");
  return {.temperature = file.flag("do_sample").value_or(true) ? file.number("temperature") : 0.0,
          .top_k = file.integer("top_k"),
          .top_p = file.number("top_p"),
          .min_p = file.number("min_p"),
          .repeat_penalty = file.number("repetition_penalty")};
}

}  // namespace tensai
