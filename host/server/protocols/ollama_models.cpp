#include <fmt/format.h>

#include "host/server/protocols/ollama_json.hpp"
#include "host/server/protocols/ollama_replies.hpp"

namespace tensai {
namespace {

using WallClock = std::chrono::system_clock;

std::string parameter_size(size_t count) {
  const auto real = static_cast<double>(count);
  if (real >= 1e9) return fmt::format("{:.1f}B", real / 1e9);
  return real >= 1e6 ? fmt::format("{:.0f}M", real / 1e6) : fmt::format("{:.0f}K", real / 1e3);
}

Json details_of(const ModelDescription& model) {
  return {{"parent_model", ""},
          {"format", model.format},
          {"family", model.family},
          {"families", Json::array({model.family})},
          {"parameter_size", parameter_size(model.parameters)},
          {"quantization_level", model.file_type},
          {"context_length", model.context_length},
          {"embedding_length", model.embedding_length}};
}

// Clients take a name apart at its tag.
Json listing_of(const OllamaModel& model) {
  std::string name = model.description.id;
  if (!name.contains(':')) name += kLatestTag;
  return {{"name", name},
          {"model", name},
          {"size", model.files.bytes},
          {"digest", model.files.digest},
          {"details", details_of(model.description)}};
}

std::string modified_at(const OllamaModel& model) {
  return timestamp(WallClock::from_time_t(model.files.modified));
}

// A GGUF's settings but for its lists, and for either container those that clients look for.
Json model_info(const ModelDescription& model, const Checkpoint& checkpoint) {
  Json info = Json::object();
  for (const auto& [key, setting] : checkpoint.settings()) {
    if (checkpoint.container() != Container::gguf || key.starts_with("tokenizer.chat_")) continue;
    std::visit(
        [&]<class Value>(const Value& value) {
          if constexpr (std::is_scalar_v<Value> || std::same_as<Value, std::string_view>) {
            info[key] = value;
          }
        },
        setting);
  }
  info["general.architecture"] = model.family;
  info["general.parameter_count"] = model.parameters;
  info[model.family + ".context_length"] = model.context_length;
  info[model.family + ".embedding_length"] = model.embedding_length;
  return info;
}

// As in a Modelfile: a name and a value on each line.
std::string parameter_lines(const std::string& json) {
  std::string lines;
  const Json parameters = Json::parse(json, nullptr, false);
  if (!parameters.is_object()) return lines;
  for (const auto& [name, values] : parameters.items()) {
    for (const Json& value : values) {
      lines += fmt::format("{}{:30} {}", lines.empty() ? "" : "\n", name, dump(value));
    }
  }
  return lines;
}

}  // namespace

HttpResponse tags_response(std::span<const OllamaModel> models) {
  Json list = Json::array();
  for (const OllamaModel& model : models) {
    list.emplace_back(listing_of(model))
        .update({{"modified_at", modified_at(model)},
                 {"capabilities", model.description.capabilities}});
  }
  return {.body = dump({{"models", list}})};
}

HttpResponse ps_response(std::span<const OllamaModel> models) {
  Json list = Json::array();
  for (const OllamaModel& model : models) {
    const ModelState state = model.description.state.value_or(ModelState());
    const auto time_left = std::chrono::duration_cast<WallClock::duration>(model.time_left);
    list.emplace_back(listing_of(model))
        .update({{"size", std::max(model.memory_bytes, state.gpu_bytes)},
                 {"size_vram", state.gpu_bytes},
                 {"expires_at", timestamp(WallClock::now() + time_left)},
                 {"context_length", state.context}});
  }
  return {.body = dump({{"models", list}})};
}

HttpResponse show_response(const OllamaModel& model,
                           const std::optional<TemplateSource>& from_user) {
  const Checkpoint checkpoint = Checkpoint::open_without_weights(model.files.path);
  const StoredTemplates templates =
      from_user ? from_user->templates : stored_chat_templates(checkpoint);
  return {.body = dump({{"template", templates.standard.value_or("")},
                        {"system", model.files.system},
                        {"parameters", parameter_lines(model.files.parameters)},
                        {"details", details_of(model.description)},
                        {"model_info", model_info(model.description, checkpoint)},
                        {"capabilities", model.description.capabilities},
                        {"modified_at", modified_at(model)}})};
}

std::string pull_line(const DownloadProgress& progress) {
  // A client draws a bar for each digest, and cuts its label out of that.
  constexpr size_t kShownDigits = 12;
  if (progress.digest.empty()) {
    return dump({{"status", fmt::format("pulling {}", progress.file)}}) + '\n';
  }
  return dump({{"status", fmt::format("pulling {}", progress.digest.substr(0, kShownDigits))},
               {"digest", fmt::format("sha256:{}", progress.digest)},
               {"total", progress.total},
               {"completed", progress.received}}) +
         '\n';
}

}  // namespace tensai
