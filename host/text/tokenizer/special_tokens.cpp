#include "host/text/tokenizer/special_tokens.hpp"

#include <charconv>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/spellings/spellings.hpp"

namespace tensai::tokenizer {
namespace {

// A token is named by its spelling, or by an object that holds the spelling.
std::optional<Token> named_token(const SettingsFile& file, const std::string& key,
                                 const Vocabulary& vocabulary) {
  const auto spelling =
      file.find(key) != nullptr ? file.string(key) : file.string(key + ".content");
  if (!spelling || spelling->empty()) return std::nullopt;
  const Token token = vocabulary.find(*spelling);
  if (token == kNoToken)
    fail("{}: the {} {} is not in tokenizer.json", file.path().string(), key, *spelling);
  return token;
}

// One id or a list, also of the text model within a multimodal one. A negative id means none.
std::vector<Token> numbered_tokens(const SettingsFile& file, const std::string& name,
                                   const Definition& definition) {
  std::vector<Token> tokens;
  for (const std::string& key : {name, "text_config." + name}) {
    if (has_parts(file, key))
      fail("{}: {} should be an id or a list of ids", file.path().string(), key);
    const Setting* setting = file.find(key);
    if (setting == nullptr) continue;
    const auto* list = std::get_if<std::vector<double>>(setting);
    for (const double id : list != nullptr ? *list : std::vector{*file.number(key)}) {
      if (id >= 0) tokens.push_back(definition.checked_id(id, file.path().string() + ": " + key));
    }
  }
  return tokens;
}

}  // namespace

AddedById configured_added_tokens(const SettingsFile& tokenizer_config) {
  constexpr std::string_view kList = "added_tokens_decoder.";
  constexpr std::string_view kContent = ".content";
  AddedById added;
  for (const auto& [key, value] : tokenizer_config.values()) {
    if (!key.starts_with(kList) || !key.ends_with(kContent)) continue;
    int64_t id = -1;
    std::from_chars(key.data() + kList.size(), key.data() + key.size(), id);
    const std::string entry = key.substr(0, key.size() - kContent.size() + 1);
    const auto flag = [&](const char* name, bool otherwise = false) {
      return tokenizer_config.flag(entry + name).value_or(otherwise);
    };
    added[id] = {.text = std::string(*tokenizer_config.string(key)),
                 .control = flag("special"),
                 .normalized = flag("normalized", !flag("special")),
                 .single_word = flag("single_word"),
                 .strips_before = flag("lstrip"),
                 .strips_after = flag("rstrip")};
  }
  return added;
}

void read_special_tokens(const Checkpoint& checkpoint, const SettingsFile& tokenizer_config,
                         Definition& definition) {
  const Vocabulary& vocabulary = *definition.vocabulary;
  const auto older_names = SettingsFile::read_json(checkpoint.path() / "special_tokens_map.json");
  for (const SettingsFile* file : {&tokenizer_config, &older_names}) {
    if (!definition.bos) definition.bos = named_token(*file, "bos_token", vocabulary);
    if (!definition.eos) definition.eos = named_token(*file, "eos_token", vocabulary);
    for (const char* key : {"eos_token", "eot_token"}) {
      if (const auto token = named_token(*file, key, vocabulary))
        definition.end_tokens.push_back(*token);
    }
  }

  const auto generation = SettingsFile::read_json(checkpoint.path() / "generation_config.json");
  for (const SettingsFile* file : {&checkpoint.config(), &generation}) {
    append(definition.end_tokens, numbered_tokens(*file, "eos_token_id", definition));
    append(definition.suppressed_tokens, numbered_tokens(*file, "suppress_tokens", definition));
  }
  // A tokenizer that names an EOS and no BOS has none, whatever the model's config says.
  if (!definition.eos && !definition.end_tokens.empty()) {
    definition.eos = definition.end_tokens.front();
    const std::vector<Token> starts =
        numbered_tokens(checkpoint.config(), "bos_token_id", definition);
    if (!definition.bos && !starts.empty()) definition.bos = starts.front();
  }
  // Some models write nonsense without a BOS, though their first files do not ask for one.
  const bool needs_bos = std::ranges::any_of(
      known_spellings().needs_bos,
      [&](const std::string& token) { return vocabulary.find(token) != kNoToken; });
  if (definition.opening.empty() && definition.bos &&
      (needs_bos || tokenizer_config.flag("add_bos_token").value_or(false))) {
    definition.opening = {*definition.bos};
  }
}

}  // namespace tensai::tokenizer
