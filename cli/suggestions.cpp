#include "cli/suggestions.hpp"

#include <algorithm>
#include <ranges>

#include "cli/command.hpp"
#include "host/models/hub/suggestion.hpp"

namespace tensai::cli {
namespace {

struct Synonyms {
  std::string_view ours;
  std::string_view theirs;  // with spaces between them
};

constexpr Synonyms kForeignCommands[] = {
    {"list", "ls tags"},           {"rm", "remove delete"},   {"pull", "download get"},
    {"inspect", "show info"},      {"serve", "server start"}, {"run", "generate complete"},
    {"quantize", "create convert"}};

// Those of llama.cpp, Ollama and vLLM.
constexpr Synonyms kForeignFlags[] = {{"model", "m hf hfr hf-repo hf-file model-url"},
                                      {"gpu-layers", "ngl n-gpu-layers num-gpu"},
                                      {"ctx", "c ctx-size num-ctx context-length max-model-len"},
                                      {"addr", "port host listen"},
                                      {"keep-alive", "keepalive sleep-idle-seconds"},
                                      {"threads", "t num-thread"},
                                      {"prompt", "p"},
                                      {"n", "predict n-predict num-predict max-tokens"},
                                      {"system", "sys system-prompt"},
                                      {"temp", "temperature"},
                                      {"topk", "top-k"},
                                      {"topp", "top-p"},
                                      {"minp", "min-p"},
                                      {"seed", "s"},
                                      {"repeat", "repeat-penalty repetition-penalty"},
                                      {"repeat-last", "repeat-last-n"},
                                      {"frequency", "frequency-penalty"},
                                      {"presence", "presence-penalty"},
                                      {"chunk", "b ub batch-size ubatch-size"},
                                      {"parallel", "np max-num-seqs"},
                                      {"draft", "md model-draft"},
                                      {"spec", "draft-max"},
                                      {"mmproj", "mm"},
                                      {"alias", "a served-model-name"},
                                      {"chat-template", "chat-template-file"},
                                      {"schema", "j jf json-schema json-schema-file format"},
                                      {"raw", "no-cnv no-conversation"},
                                      {"embed", "embedding embeddings"},
                                      {"rerank", "reranking"},
                                      {"lora", "lora-scaled"},
                                      {"v", "verbose"}};

std::string closest_known(std::string_view typed, std::span<const std::string> known,
                          std::span<const Synonyms> foreign) {
  std::string word(typed);
  std::ranges::replace(word, '_', '-');
  for (const auto& [ours, theirs] : foreign) {
    if (!fmt::format(" {} ", theirs).contains(fmt::format(" {} ", word))) continue;
    if (std::ranges::contains(known, ours)) return std::string(ours);
  }
  if (std::string near = closest_word(word, known); !near.empty()) return near;
  const auto is_begun = [&](const std::string& name) { return name.starts_with(word); };
  const bool begins_one = word.size() > 1 && std::ranges::count_if(known, is_begun) == 1;
  return begins_one ? *std::ranges::find_if(known, is_begun) : "";
}

}  // namespace

std::string suggest_command(std::string_view typed) {
  const auto names = commands() | std::views::keys | std::ranges::to<std::vector<std::string>>();
  return did_you_mean(closest_known(typed, names, kForeignCommands));
}

std::string suggest_flag(std::string_view typed, std::span<const FlagList> flags) {
  const auto all = flags | std::views::join | std::ranges::to<FlagList>();
  const auto names =
      all | std::views::transform(&Flag::name) | std::ranges::to<std::vector<std::string>>();
  const auto flag = std::ranges::find(all, closest_known(typed, names, kForeignFlags), &Flag::name);
  if (flag == all.end()) return "";
  return did_you_mean(
      fmt::format("-{}{}{}", flag->name, flag->value.empty() ? "" : " ", flag->value));
}

}  // namespace tensai::cli
