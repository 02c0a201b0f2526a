#include "host/models/embedding/judging.hpp"

#include <algorithm>

#include "host/core/checkpoint/stored.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/embedding/modules.hpp"
#include "host/text/jinja/template.hpp"

namespace tensai {
namespace {

using jinja::Source;

PairPrompt prompt_with_gaps(const Checkpoint& gguf) {
  constexpr std::string_view kKey = "tokenizer.chat_template.rerank";
  constexpr std::string_view kQuery = "{query}";
  constexpr std::string_view kDocument = "{document}";
  const std::string_view source = gguf.config().string(kKey).value_or("");
  const size_t query_at = source.find(kQuery);
  const size_t document_at = source.find(kDocument);
  if (query_at == std::string::npos || document_at == std::string::npos ||
      source.rfind(kQuery) != query_at || source.rfind(kDocument) != document_at) {
    fail("{}: {} should hold {} and {}, once each", gguf.path().string(), kKey, kQuery, kDocument);
  }
  return [=](std::string_view query, std::string_view document) {
    jinja::Text prompt;
    size_t done = 0;
    for (const size_t gap : {std::min(query_at, document_at), std::max(query_at, document_at)}) {
      prompt.append(source.substr(done, gap - done));
      prompt.append(gap == query_at ? query : document, Source::kRequest);
      done = gap + (gap == query_at ? kQuery : kDocument).size();
    }
    prompt.append(source.substr(done));
    return prompt.marked();
  };
}

PairPrompt prompt_with_roles(const Checkpoint& folder, const Tokenizer& tokenizer,
                             const std::string& instruction) {
  const auto spelling = [&](std::optional<Token> token) {
    return jinja::Text(token ? tokenizer.piece(*token) : "");
  };
  const jinja::Template chat(stored_chat_templates(folder).standard.value_or(""),
                             folder.path().string() + "'s chat template");
  PairPrompt prompt = [chat, instruction, bos = spelling(tokenizer.bos()),
                       eos = spelling(tokenizer.eos())](std::string_view query,
                                                        std::string_view document) {
    std::vector<jinja::Value> messages;
    const auto add = [&](std::string_view role, std::string_view content) {
      jinja::Dict turn;
      turn.set("role", jinja::Text(role));
      turn.set("content", jinja::Text(content, Source::kRequest));
      messages.emplace_back(std::move(turn));
    };
    if (!instruction.empty()) add("system", instruction);
    add("query", query);
    add("document", document);
    jinja::Dict variables;
    variables.set("messages", std::move(messages));
    variables.set("add_generation_prompt", false);
    variables.set("bos_token", bos);
    variables.set("eos_token", eos);
    return chat.render(variables, std::time(nullptr));
  };
  const std::string sample = prompt("a", "b").text;
  if (sample == prompt("c", "b").text || sample == prompt("a", "c").text) {
    fail("{}: its chat template does not print the roles query and document, which ranking needs",
         folder.path().string());
  }
  return prompt;
}

}  // namespace

std::optional<Verdict> read_verdict(const std::filesystem::path& model) {
  if (std::error_code unreadable; !is_directory(model, unreadable)) return std::nullopt;
  const std::vector<ListedModule> modules = read_modules(model);
  const auto found = std::ranges::find(modules, "LogitScore", &ListedModule::type);
  if (found == modules.end()) return std::nullopt;
  const auto config = SettingsFile::read_json(model / found->folder / "config.json");
  const auto yes = config.integer("true_token_id");
  const auto no = config.integer("false_token_id");
  if (yes.value_or(-1) < 0 || no.value_or(0) < 0)
    fail("{} should give a token's id as true_token_id", config.path().string());
  return Verdict{static_cast<size_t>(*yes), no};
}

PairPrompt read_pair_prompt(const Checkpoint& checkpoint, const Tokenizer& tokenizer,
                            const std::string& instruction) {
  return checkpoint.container() == Container::gguf
             ? prompt_with_gaps(checkpoint)
             : prompt_with_roles(checkpoint, tokenizer, instruction);
}

}  // namespace tensai
