// A GGUF only names a tokenizer's steps. The names are found by what the steps do to sample texts,
// since tokenizer.json files spell the same step in many ways.
#include "host/workbench/quantize/tokenizer_keys.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/definition.hpp"
#include "host/text/tokenizer/tokenizer.hpp"
#include "host/text/tokenizer/tokenizer_json.hpp"

namespace tensai {
namespace {

using namespace tokenizer;
using TokenKind = tokenizer::Kind;

// Has a case for each way in which the known pre-tokenizers differ.
constexpr std::string_view kSample =
    "Hello, it's camelCase; I'LL  say HTTPServer's 1234567 or 3.14 + x2!\n/path/to ?!\r\n\n"
    "\tdon't\n   (caf\u00e9 cafe\u0301) \u0915\u093f\u0924\u093e\u092c "
    "\u0645\u06cc\u200c\u0631\u0648\u0645 "
    "\u65e5\u672c\u8a9e\u3067\u3059\u3002 \uFF21\u2460 \U0001F600 -- $5 __init__  ";

// The values of `token_type`.
enum TokenType : int32_t { kNormal = 1, kControl = 3, kUserDefined, kUnused, kByte };

std::vector<std::string> split_into_words(std::span<const PreTokenizer> steps, Word text) {
  if (steps.empty()) return {std::string(text.text)};
  std::vector<std::string> words;
  steps.front()(text, [&](Word word) { append(words, split_into_words(steps.subspan(1), word)); });
  return words;
}

class Exporter {
 public:
  Exporter(const Checkpoint& folder, const TokenizerNotes& notes, GgufMetadata& metadata)
      : folder_(folder),
        notes_(notes),
        metadata_(metadata),
        lists_(parse_tokenizer_json(map_model_file(path_).text(), root_)) {}

  void write(size_t rows) {
    read_tokens(rows);
    if (!lists_.scores.empty()) {
      write_unigram();
    } else if (!notation_.continuation.empty()) {
      write_word_piece();
    } else if (notation_.byte_level) {
      write_byte_level();
    } else if (notation_.space_sign) {
      write_sentence_piece();
    } else {
      refuse("BPE that is neither byte-level nor SentencePiece's");
    }
    for (const std::string& spelling : notes_.visible_tokens) {
      if (const size_t token = vocabulary_.find(spelling); token < types_.size()) {
        types_[token] = kUserDefined;
      }
    }
    set("tokens", tokens_);
    set("token_type", types_);
    write_special_tokens();
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail("{} has {}, which cannot be written to a GGUF", path_.string(), what);
  }

  template <class Value>
  void set(const std::string& key, const Value& value) {
    metadata_.set("tokenizer.ggml." + key, value);
  }
  void set_id(const std::string& name, Token token) {
    if (token != kNoToken) set(name + "_token_id", static_cast<uint32_t>(token));
  }

  // Leaves out the tokens for which the text model has no row.
  void set_ids(const std::string& key, const std::vector<Token>& tokens) {
    const std::set<Token> distinct(tokens.begin(), tokens.end());
    const std::vector<Token> kept(distinct.begin(),
                                  distinct.lower_bound(static_cast<Token>(tokens_.size())));
    if (!kept.empty()) set(key, kept);
  }

  std::string normalize(std::string text) const {
    for (const Normalizer& step : definition_.normalizers) text = step(text);
    return text;
  }
  std::vector<std::string> words(const std::string& text, bool starts_input = true) const {
    const std::string normal = normalize(text);
    if (normal.empty()) return {};
    return split_into_words(definition_.pre_tokenizers, {normal, starts_input});
  }
  bool first_word_starts_with(std::string_view prefix, const std::string& text,
                              bool starts_input = true) const {
    const std::vector<std::string> found = words(text, starts_input);
    return !found.empty() && found.front().starts_with(prefix);
  }

  void read_tokens(size_t rows) {
    // Some tokenizers end in tokens for images, for which the text model has no row.
    for (Token token = 0; static_cast<size_t>(token) < rows; ++token) {
      const TokenKind kind =
          vocabulary_.contains(token) ? vocabulary_.kind(token) : TokenKind::unused;
      constexpr std::array kTypes{kNormal, kUserDefined, kControl, kByte, kUnused};
      types_.push_back(kTypes[static_cast<size_t>(kind)]);
      tokens_.push_back(kind == TokenKind::unused ? fmt::format("[PAD{}]", token)
                                                  : std::string(vocabulary_.spelling(token)));
    }
  }

  void write_merges() {
    std::vector<std::string> lines;
    lines.reserve(lists_.merges.size());
    for (const Merge& merge : lists_.merges) {
      lines.push_back(fmt::format("{} {}", merge.left, merge.right));
    }
    set("merges", lines);
  }

  void write_byte_level() {
    const bool nfc = normalize("e\u0301") == "\u00e9";
    const bool adds_space = first_word_starts_with(" ", "a");
    const bool ignores_merges = root_["model"]["ignore_merges"] == true;
    const std::string sample = normalize(std::string(kSample));
    std::string name;
    for (const NamedSplit& split : byte_level_splits(adds_space, notes_.own_split)) {
      const bool fits = split.ignores_merges == ignores_merges &&
                        split_into_words(split.steps, {sample, true}) == words(sample);
      if (fits && (name.empty() || split.nfc == nfc)) name = split.name;
      if (fits && name == notes_.own_split.name) break;
    }
    if (name.empty()) refuse("a pre-tokenizer with no known name");
    set("model", "gpt2");
    set("pre", std::string_view(name));
    set("normalizer.nfc", nfc);
    set("add_space_prefix", adds_space);
    set("clean_spaces", false);
    write_merges();
  }

  // SentencePiece's BPE merges by the score of the result, which a merge's rank stands for.
  void write_sentence_piece() {
    std::vector<float> scores(tokens_.size());
    for (size_t rank = lists_.merges.size(); rank-- > 0;) {
      const Merge& merge = lists_.merges[rank];
      const size_t token = vocabulary_.find(fmt::format("{}{}", merge.left, merge.right));
      if (token >= tokens_.size()) continue;
      scores[token] = -static_cast<float>(rank + 1);
      // A reader would take the sign in an added token for itself, not for a space.
      if (types_[token] == kUserDefined && tokens_[token].contains(kSpaceSign)) {
        types_[token] = kNormal;
      }
    }
    set("scores", scores);
    const bool adds_space = first_word_starts_with(kSpaceSign, "a");
    set("add_space_prefix", adds_space);
    if (adds_space && !normalize("a").starts_with(kSpaceSign)) {
      set("metaspace.prepend_scheme",
          first_word_starts_with(kSpaceSign, "a", false) ? "always" : "first");
    }
    if (notes_.model.empty()) {
      set("model", "llama");
      set("pre", "default");
    } else {
      set("model", notes_.model);
      write_merges();
    }
  }

  void write_character_map(const nlohmann::json& step) {
    if (step.contains("normalizers")) {
      for (const nlohmann::json& inner : step["normalizers"]) write_character_map(inner);
    } else if (step.contains("precompiled_charsmap")) {
      const auto bytes = charsmap_from_base64(step["precompiled_charsmap"].get<std::string>());
      set("precompiled_charsmap", std::vector<uint8_t>(bytes.begin(), bytes.end()));
    }
  }

  void write_unigram() {
    std::vector<float> scores(lists_.scores.begin(), lists_.scores.end());
    scores.resize(tokens_.size());
    set("model", "t5");
    set("pre", "default");
    set("scores", scores);
    set("add_space_prefix", first_word_starts_with(kSpaceSign, "a"));
    const bool collapses_spaces = words("a  b") == words("a b");
    set("remove_extra_whitespaces", collapses_spaces);
    if (collapses_spaces && words("a ") != words("a")) set("keeps_last_space", true);
    write_character_map(root_["normalizer"]);
    if (const auto& unknown = root_["model"]["unk_id"]; unknown.is_number()) {
      set_id("unknown", unknown.get<Token>());
    }
  }

  // A GGUF marks the tokens that start a word, instead of those that continue one.
  void write_word_piece() {
    for (size_t token = 0; token < tokens_.size(); ++token) {
      std::string& spelling = tokens_[token];
      if (types_[token] == kControl) continue;
      if (spelling.starts_with(notation_.continuation)) {
        spelling.erase(0, notation_.continuation.size());
      } else {
        spelling.insert(0, kSpaceSign);
      }
    }
    set("model", "bert");
    set("normalizer.lowercase", normalize("A") == "a");
    set("normalizer.strip_accents", normalize("\u00e9") == "e");
    if (definition_.opening.size() != 1 || definition_.closing.size() != 1) {
      refuse("WordPiece without one marker at each end of a text");
    }
    set_id("seperator", definition_.closing.front());  // as the format spells it
  }

  Token numbered(const std::string& key) const {
    for (const std::string& place : {key, "text_config." + key}) {
      const auto* id = std::get_if<int64_t>(folder_.find_setting(place));
      if (id != nullptr && vocabulary_.contains(*id)) return static_cast<Token>(*id);
    }
    return kNoToken;
  }

  void write_special_tokens() {
    const std::vector<Token>& opening = definition_.opening;
    const std::vector<Token>& closing = definition_.closing;
    if (opening.size() > 1 || closing.size() > 1) refuse("several markers at one end of a text");
    const Token eos = closing.empty() ? definition_.eos.value_or(kNoToken) : closing.front();
    set_id("bos", opening.empty() ? definition_.bos.value_or(kNoToken) : opening.front());
    set_id("eos", eos);
    set("add_bos_token", !opening.empty());
    set("add_eos_token", !closing.empty());

    std::vector<Token> ends = definition_.end_tokens;
    if (definition_.eos) ends.push_back(*definition_.eos);
    set_ids("eos_token_ids", ends);
    set_ids("suppress_tokens", definition_.suppressed_tokens);
    // llama.cpp reads no list of end tokens, but it does read these.
    std::erase(ends, eos);
    for (const char* name : {"eot", "eom"}) {
      if (ends.empty()) break;
      set_id(name, ends.back());
      std::erase(ends, Token{ends.back()});
    }

    if (const auto& unknown = root_["model"]["unk_token"]; unknown.is_string()) {
      set_id("unknown", vocabulary_.find(unknown.get<std::string>()));
    }
    const auto config = SettingsFile::read_json(folder_.path() / "tokenizer_config.json");
    for (const auto& [name, key] : {std::pair{"unknown", "unk_token"},
                                    {"padding", "pad_token"},
                                    {"mask", "mask_token"},
                                    {"seperator", "sep_token"}}) {
      auto spelling = config.string(key);
      if (!spelling) spelling = config.string(key + std::string(".content"));
      const Token token =
          spelling ? vocabulary_.find(*spelling) : numbered(key + std::string("_id"));
      set_id(name, token);
    }
  }

  const Checkpoint& folder_;
  const TokenizerNotes& notes_;
  GgufMetadata& metadata_;
  Definition definition_ = read_folder_definition(folder_);
  const Vocabulary& vocabulary_ = *definition_.vocabulary;
  const Notation& notation_ = vocabulary_.notation();
  std::filesystem::path path_ = folder_.path() / "tokenizer.json";
  nlohmann::json root_;
  JsonLists lists_;
  std::vector<std::string> tokens_;
  std::vector<int32_t> types_;
};

}  // namespace

void add_tokenizer(const Checkpoint& folder, const TokenizerNotes& notes, size_t rows,
                   GgufMetadata& metadata) {
  Exporter(folder, notes, metadata).write(rows);
}

void check_tokenizer(const Checkpoint& folder, const Checkpoint& gguf) {
  if (Tokenizer::load(folder).encode_with_markers(kSample) !=
      Tokenizer::load(gguf).encode_with_markers(kSample)) {
    fail("{}: a GGUF cannot state all steps of this tokenizer, and so would split text otherwise",
         folder.path().string());
  }
}

}  // namespace tensai
