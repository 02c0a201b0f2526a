#include "host/models/hub/gguf_names.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <ranges>

#include "host/models/hub/names.hpp"

namespace tensai {
namespace {

// In lower case, with each of the other separators as a dash, and a dash at both ends.
std::string dashed(std::string_view name) {
  std::string words = '-' + lower_case(name) + '-';
  std::ranges::replace_if(words, [](char byte) { return byte == '.' || byte == '/'; }, '-');
  return words;
}

std::string dashed_file_name(std::string_view file) {
  return dashed(file.substr(file.rfind('/') + 1));
}

// What all quantizations of a model, and often their projectors, have in common.
std::string model_stem(std::string_view file) {
  std::string stem;
  for (const auto part : dashed_file_name(file) | std::views::split('-')) {
    const std::string_view word(part);
    if (is_quantization(word) || word == "gguf") break;
    if (word != "mmproj" && word != "model" && word != "ud") stem += word;
  }
  return stem;
}

std::vector<std::string> with_quantization(std::vector<std::string> files, std::string_view tag) {
  std::erase_if(files, [&](const std::string& file) { return !has_quantization(file, tag); });
  // Q4_K_M does not mean Unsloth's UD-Q4_K_M if there are both.
  const auto is_variant = [&](const std::string& file) {
    return has_quantization(file, "ud-" + std::string(tag));
  };
  if (!std::ranges::all_of(files, is_variant)) std::erase_if(files, is_variant);
  return files;
}

}  // namespace

bool is_quantization(std::string_view tag) {
  const std::string word = lower_case(tag.substr(lower_case(tag).starts_with("ud-") ? 3 : 0));
  return std::ranges::any_of(std::initializer_list<std::string_view>{"q", "iq", "tq", "pq", "f",
                                                                     "fp", "bf", "mxfp", "nvfp"},
                             [&](std::string_view kind) {
                               return word.starts_with(kind) &&
                                      std::isdigit(static_cast<uint8_t>(word[kind.size()])) != 0;
                             });
}

bool has_quantization(std::string_view file, std::string_view tag) {
  const std::string words = dashed(file);
  const std::string word = dashed(tag);
  return words.contains(word) || words.contains('_' + word.substr(1));
}

bool is_projector(std::string_view file) { return dashed_file_name(file).contains("mmproj"); }

bool is_model_gguf(const std::string& file) {
  const std::string words = dashed_file_name(file);
  const bool is_companion = is_projector(file) || words.starts_with("-mtp-") ||
                            words.starts_with("-imatrix") || words.ends_with("-imatrix-gguf-");
  return file.ends_with(".gguf") && !is_companion && split_parts(file).front() == file;
}

std::vector<std::string> choose_ggufs(std::span<const std::string> files,
                                      std::string_view quantization) {
  auto models = files | std::views::filter(is_model_gguf) | std::ranges::to<std::vector>();
  if (!quantization.empty()) return with_quantization(models, quantization);
  for (const char* usual : {"Q4_K_M", "Q4_K", "Q8_0"}) {
    if (auto chosen = with_quantization(models, usual); !chosen.empty()) return chosen;
  }
  return models;
}

std::optional<std::string> choose_projector(std::span<const std::string> files,
                                            const std::string& model) {
  if (is_projector(model)) return std::nullopt;
  const std::string stem = model_stem(model);
  const bool is_alone = std::ranges::all_of(files, [&](const std::string& file) {
    return !is_model_gguf(file) || model_stem(file) == stem;
  });
  std::vector<std::string> fitting;
  for (const std::string& file : files) {
    const bool is_near = model.starts_with(file.substr(0, file.rfind('/') + 1));
    if (!file.ends_with(".gguf") || !is_projector(file) || !is_near) continue;
    // One that names no model, as mmproj-F16.gguf, could belong to any other in the folder.
    const std::string named = model_stem(file);
    if (named == stem || (is_alone && stem.starts_with(named))) fitting.push_back(file);
  }
  for (const char* precision : {"F16", "BF16", "Q8_0"}) {
    if (const auto chosen = with_quantization(fitting, precision); !chosen.empty())
      return chosen[0];
  }
  return fitting.empty() ? std::nullopt : std::optional(fitting[0]);
}

}  // namespace tensai
