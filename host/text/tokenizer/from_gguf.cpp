// A GGUF names its tokenizer's steps instead of listing them. These are the steps of the
// tokenizer.json files that the names stand for.
#include <algorithm>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/definition.hpp"

namespace tensai::tokenizer {
namespace {

constexpr size_t kBertMaxWordCharacters = 100;

// The values of tokenizer.ggml.token_type.
constexpr std::array kKinds = {Kind::ordinary, Kind::ordinary, Kind::control, Kind::control,
                               Kind::added,    Kind::unused,   Kind::byte};

// False for NaN.
bool is_within(double value, double low, double high) { return value >= low && value <= high; }

class GgufReader {
 public:
  GgufReader(const Checkpoint& checkpoint, Definition& result)
      : rules_(checkpoint.text_rules()), file_(checkpoint.config()), result_(result) {}

  void read() {
    const auto model = file_.string(key("model"));
    if (!model) fail("there is no tokenizer: {} is missing", key("model"));
    if (model == "gpt2") {
      read_byte_level();
    } else if (model == "llama") {
      read_sentence_piece();
    } else if (model == "gemma4") {
      read_gemma4();
    } else if (model == "t5") {
      read_unigram();
    } else if (model == "bert") {
      read_word_piece();
    } else {
      fail("the tokenizer model {} is not supported; these are: gpt2, llama, gemma4, t5, bert",
           *model);
    }
    result_.end_tokens = ids("eos_token_ids");
    for (const char* name : {"eot_token_id", "eom_token_id", "fim_pad_token_id", "fim_rep_token_id",
                             "fim_sep_token_id"}) {
      if (const auto token = id(name)) result_.end_tokens.push_back(*token);
    }
    result_.suppressed_tokens = ids("suppress_tokens");
  }

 private:
  static std::string key(std::string_view name) { return "tokenizer.ggml." + std::string(name); }

  bool flag(std::string_view name, bool otherwise) const {
    return file_.flag(key(name)).value_or(otherwise);
  }

  std::optional<Token> id(std::string_view name) const {
    const auto value = file_.number(key(name));
    if (!value) return std::nullopt;
    return result_.checked_id(*value, key(name));
  }

  std::vector<Token> ids(std::string_view name) const {
    std::vector<Token> tokens;
    for (const double value : file_.numbers(key(name))) {
      tokens.push_back(result_.checked_id(value, key(name)));
    }
    return tokens;
  }

  std::span<const double> per_token(std::string_view name) const {
    const auto values = file_.numbers(key(name));
    const size_t tokens = file_.strings(key("tokens")).size();
    if (values.size() != tokens)
      fail("{} has {} values for {} tokens", key(name), values.size(), tokens);
    return values;
  }

  std::vector<Merge> merges() const {
    if (file_.find(key("merges")) == nullptr) fail("{} is missing", key("merges"));
    const auto lines = file_.strings(key("merges"));
    std::vector<Merge> merges(lines.size());
    std::ranges::transform(lines, merges.begin(), Merge::parse);
    return merges;
  }

  Token unknown() const {
    return id("unknown_token_id").value_or(result_.vocabulary->find("<unk>"));
  }

  const Vocabulary& read_vocabulary(Notation notation, Kind user_defined = Kind::added) {
    const auto spellings = file_.strings(key("tokens"));
    if (spellings.empty() || spellings.size() > kMaxTokens) {
      fail("{} has {} tokens; expected 1 to {}", key("tokens"), spellings.size(), kMaxTokens);
    }
    const auto types = per_token("token_type");
    std::vector<Kind> kinds(spellings.size());
    for (size_t token = 0; token < kinds.size(); ++token) {
      if (!is_within(types[token], 0, kKinds.size() - 1)) {
        fail("{} has the unknown type {} for token {}", key("token_type"), types[token], token);
      }
      Kind& kind = kinds[token] = kKinds[static_cast<size_t>(types[token])];
      if (kind == Kind::added) kind = user_defined;
      if (kind != Kind::added && kind != Kind::control) continue;
      std::string_view text = spellings[token];
      // The converter marks added tokens as starting a word too.
      if (kind == Kind::added && text.starts_with(notation.word_start))
        text.remove_prefix(notation.word_start.size());
      result_.add_token({.id = static_cast<Token>(token),
                         .text = std::string(text),
                         .control = kind == Kind::control});
    }
    result_.vocabulary = std::make_unique<Vocabulary>(
        std::vector(spellings.begin(), spellings.end()), std::move(kinds), std::move(notation));
    result_.bos = id("bos_token_id");
    result_.eos = id("eos_token_id");
    if (flag("normalizer.nfc", false))
      result_.normalizers.push_back(normal_form({.compose = true}));
    return *result_.vocabulary;
  }

  struct Markers {
    bool bos = false;
    bool eos = false;
  };

  void read_markers(Markers defaults) {
    if (result_.bos && flag("add_bos_token", defaults.bos)) result_.opening = {*result_.bos};
    if (result_.eos && flag("add_eos_token", defaults.eos)) result_.closing = {*result_.eos};
  }

  // Newer files say which words get a leading space; in older ones it is every stretch or none.
  void read_spaces(bool adds_space_otherwise) {
    if (const auto scheme = file_.string(key("metaspace.prepend_scheme"))) {
      const Prefix prefix = prefix_scheme(*scheme);
      result_.adds_leading_space = prefix != Prefix::never;
      result_.pre_tokenizers = metaspace({.prefix = prefix, .split = false});
      return;
    }
    result_.adds_leading_space = flag("add_space_prefix", adds_space_otherwise);
    if (result_.adds_leading_space) result_.normalizers.push_back(prepend(" "));
    result_.pre_tokenizers = metaspace({.prefix = Prefix::never, .split = false});
  }

  void read_byte_level() {
    const Vocabulary& vocabulary = read_vocabulary({.byte_level = true});
    auto name = file_.string(key("pre"));
    // Ollama's converter writes "default" for every way of splitting that it does not know.
    if (name == "default") name = recognize_pre_tokenizer(vocabulary).value_or("gpt-2");
    if (!name) name = recognize_pre_tokenizer(vocabulary);
    if (!name) {
      fail(
          "{} is missing, and the vocabulary does not tell how text is split: use a GGUF that was "
          "converted more recently",
          key("pre"));
    }
    const ByteLevelRecipe recipe = byte_level_recipe(*name, rules_.pre_tokenizer);
    if (recipe.nfc && file_.find(key("normalizer.nfc")) == nullptr)
      result_.normalizers.push_back(normal_form({.compose = true}));
    result_.pre_tokenizers = splitting_steps(recipe, flag("add_space_prefix", false));
    result_.model = bpe_from_merges(vocabulary, merges(), {.ignore_merges = recipe.ignore_merges});
    read_markers({.bos = recipe.adds_bos});
  }

  void read_sentence_piece() {
    const Vocabulary& vocabulary = read_vocabulary({.space_sign = true});
    read_spaces(true);
    result_.model = bpe_from_scores(vocabulary, per_token("scores"),
                                    {.unknown = unknown(), .fuse_unknown = true});
    read_markers({.bos = true});
    if (rules_.markers_strip_after) {
      for (AddedToken& token : result_.added) {
        token.strips_after =
            token.text != "<unk>" && token.text != "<s>" && token.text != "<|endoftext|>";
      }
    }
  }

  void read_gemma4() {
    // The converter relabels the tool and channel markers, which are special in tokenizer.json.
    const Vocabulary& vocabulary = read_vocabulary({.space_sign = true}, Kind::control);
    read_spaces(false);
    result_.model =
        bpe_from_merges(vocabulary, merges(), {.unknown = unknown(), .fuse_unknown = true});
    read_markers({});
    // Gemma 4 writes nonsense without a BOS, though published files say not to add one.
    if (result_.bos) result_.opening = {*result_.bos};
  }

  std::string charsmap() const {
    const std::string name = key("precompiled_charsmap");
    std::string bytes;
    // Some of Ollama's files list the characters of its base64.
    if (const auto* characters = std::get_if<std::vector<std::string_view>>(file_.find(name))) {
      for (const std::string_view character : *characters) bytes += character;
      return charsmap_from_base64(bytes);
    }
    for (const double number : file_.numbers(name)) {
      if (!is_within(number, -128, 255)) fail("{} should be bytes", name);
      bytes += static_cast<char>(static_cast<int>(number));
    }
    return bytes;
  }

  void read_unigram() {
    const Vocabulary& vocabulary = read_vocabulary({.space_sign = true});
    if (const std::string bytes = charsmap(); !bytes.empty())
      result_.normalizers.push_back(character_map(bytes));
    // Only `quantize` writes this, for a tokenizer.json that makes a token of a last space.
    if (flag("keeps_last_space", false)) {
      result_.adds_leading_space = true;
      result_.normalizers.push_back(replace(Pattern::regex(" {2,}"), " "));
      result_.pre_tokenizers = metaspace({});
    } else if (flag("remove_extra_whitespaces", false) && flag("add_space_prefix", false)) {
      result_.adds_leading_space = true;
      result_.pre_tokenizers = {split_at_white_space()};
      append(result_.pre_tokenizers, metaspace({}));
    } else {
      if (flag("remove_extra_whitespaces", false)) {
        result_.normalizers.push_back(replace(Pattern::regex(R"(\A +| +\z|(?<= ) +)"), ""));
      }
      read_spaces(false);
    }
    result_.model = unigram(vocabulary, per_token("scores"), unknown());
    read_markers({.eos = true});
  }

  void read_word_piece() {
    const Vocabulary& vocabulary =
        read_vocabulary({.space_sign = true, .word_start = std::string(kSpaceSign)});
    const bool lowercase = flag("normalizer.lowercase", true);
    append(result_.normalizers,
           bert_normalizers({.strip_accents = flag("normalizer.strip_accents", lowercase),
                             .lowercase = lowercase}));
    result_.pre_tokenizers = {split_at_white_space(), split_at_punctuation()};
    result_.adds_leading_space = true;
    result_.model =
        word_piece(vocabulary, id("unknown_token_id").value_or(vocabulary.find("[UNK]")),
                   kBertMaxWordCharacters);
    const auto marker = [&](std::string_view name, std::optional<Token> otherwise) {
      const std::optional<Token> token = id(name) ? id(name) : otherwise;
      if (!token) fail("{} is missing", key(name));
      return *token;
    };
    result_.opening = {marker("cls_token_id", result_.bos)};
    result_.closing = {marker("seperator_token_id", result_.eos)};  // as the format spells it
  }

  const TextRules& rules_;
  const SettingsFile& file_;
  Definition& result_;
};

}  // namespace

Definition read_gguf_definition(const Checkpoint& checkpoint) {
  Definition definition;
  within_file(checkpoint.config().path(), [&] { GgufReader(checkpoint, definition).read(); });
  return definition;
}

}  // namespace tensai::tokenizer
