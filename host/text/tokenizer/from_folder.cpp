#include <nlohmann/json.hpp>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/definition.hpp"
#include "host/text/tokenizer/special_tokens.hpp"
#include "host/text/tokenizer/tokenizer_json.hpp"

namespace tensai::tokenizer {
namespace {

using nlohmann::json;

constexpr size_t kMaxStageSteps = 64;
constexpr size_t kMaxMarkers = 64;

// Null if absent, and null counts as absent, as it does for Hugging Face.
const json& optional_part(const json& object, const char* name) {
  static const json kNull;
  const auto found = object.find(name);
  return found == object.end() ? kNull : *found;
}

const json& part(const json& object, const char* name) {
  const json& found = optional_part(object, name);
  if (found.is_null()) fail("{} is missing from {:.60}", name, object.dump());
  return found;
}

template <class Value>
Value field(const json& object, const char* name) {
  const json& found = part(object, name);
  const auto refusal = [&] {
    return Error(fmt::format("{} cannot be {:.60}", name, found.dump()));
  };
  // The library would cut any number down to an integer.
  if (std::is_same_v<Value, int64_t> && !found.is_number_integer()) throw refusal();
  try {
    return found.get<Value>();
  } catch (const json::type_error&) {
    throw refusal();
  }
}

template <class Value>
std::optional<Value> optional_field(const json& object, const char* name) {
  if (optional_part(object, name).is_null()) return std::nullopt;
  return field<Value>(object, name);
}

std::string text(const json& object, const char* name) { return field<std::string>(object, name); }

bool flag(const json& object, const char* name, bool otherwise = false) {
  return optional_field<bool>(object, name).value_or(otherwise);
}

using Steps = std::vector<std::reference_wrapper<const json>>;

// The steps of one stage, out of any sequences that they are in.
Steps steps_of(const json& stage, const char* list) {
  if (stage.is_null()) return {};
  if (text(stage, "type") != "Sequence") return {std::cref(stage)};
  Steps steps;
  for (const json& step : part(stage, list)) append(steps, steps_of(step, list));
  if (steps.size() > kMaxStageSteps)
    fail("there are {} {}; the limit is {}", steps.size(), list, kMaxStageSteps);
  return steps;
}

Pattern pattern_of(const json& step) {
  const json& pattern = part(step, "pattern");
  if (!pattern.contains("Regex")) return Pattern::literal(text(pattern, "String"));
  const std::string source = text(pattern, "Regex");
  return is_known_pattern(source) ? Pattern::regex(source) : Pattern::metered_regex(source);
}

std::vector<Normalizer> read_normalizer(const json& step) {
  const std::string type = text(step, "type");
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return {normal_form({.compose = type.ends_with('C'), .compatibility = type[2] == 'K'})};
  }
  if (type == "Lowercase") return {unicode::lowercase};
  if (type == "StripAccents") return {replace(Pattern::regex(R"(\p{M})"), "")};
  if (type == "Replace") return {replace(pattern_of(step), text(step, "content"))};
  if (type == "Prepend") return {prepend(text(step, "prepend"))};
  if (type == "Strip") {
    return {
        [start = flag(step, "strip_left"), end = flag(step, "strip_right")](std::string_view text) {
          if (start) text = unicode::trim_start(text);
          return std::string(end ? unicode::trim_end(text) : text);
        }};
  }
  if (type == "Precompiled")
    return {character_map(charsmap_from_base64(text(step, "precompiled_charsmap")))};
  if (type == "BertNormalizer") {
    const bool lowercase = flag(step, "lowercase", true);
    return bert_normalizers({.clean = flag(step, "clean_text", true),
                             .space_ideographs = flag(step, "handle_chinese_chars", true),
                             .strip_accents = flag(step, "strip_accents", lowercase),
                             .lowercase = lowercase});
  }
  fail("the normalizer {} is not supported", type);
}

Matches matches_of(const json& step) {
  const std::string name = text(step, "behavior");
  if (name == "Removed") return Matches::removed;
  if (name == "Isolated") return Matches::isolated;
  if (name == "MergedWithPrevious") return Matches::joined_to_previous;
  if (name == "MergedWithNext") return Matches::joined_to_next;
  if (name == "Contiguous") return Matches::contiguous;
  fail("the split behavior {} is not supported", name);
}

// For the pre-tokenizer and the decoder alike. Older files have a flag instead of a scheme.
Prefix metaspace_prefix(const json& step) {
  if (const std::string sign = text(step, "replacement"); sign != kSpaceSign) {
    fail("Metaspace with the replacement {} is not supported", sign);
  }
  if (!flag(step, "add_prefix_space", true)) return Prefix::never;
  return prefix_scheme(optional_field<std::string>(step, "prepend_scheme").value_or("always"));
}

std::vector<PreTokenizer> read_pre_tokenizer(const json& step) {
  const std::string type = text(step, "type");
  if (type == "Split")
    return {split(pattern_of(step), {.matches = matches_of(step), .invert = flag(step, "invert")})};
  if (type == "Digits")
    return {split(Pattern::regex(flag(step, "individual_digits") ? R"(\p{N})" : R"(\p{N}+)"))};
  if (type == "WhitespaceSplit") return {split_at_white_space()};
  if (type == "BertPreTokenizer") return {split_at_white_space(), split_at_punctuation()};
  if (type == "Metaspace")
    return metaspace({.prefix = metaspace_prefix(step), .split = flag(step, "split", true)});
  if (type == "ByteLevel") {
    std::vector<PreTokenizer> steps;
    if (flag(step, "add_prefix_space", true)) steps.push_back(add_prefix(" ", Prefix::always));
    if (flag(step, "use_regex", true)) steps.push_back(split_as_gpt2());
    return steps;
  }
  fail("the pre-tokenizer {} is not supported", type);
}

class JsonReader {
 public:
  JsonReader(std::string_view source, Definition& result) : result_(result) {
    lists_ = parse_tokenizer_json(source, root_);
  }

  void read(const AddedById& configured) {
    // Later versions move steps to other keys, which would go unseen.
    if (const auto version = optional_field<std::string>(root_, "version");
        version && !version->starts_with("1.")) {
      fail("version {:.20} of this format is not supported; save it with tokenizers before 1.0",
           *version);
    }
    const json& model = part(root_, "model");
    for (const json& step : stage("normalizer", "normalizers"))
      append(result_.normalizers, read_normalizer(step));
    for (const json& step : stage("pre_tokenizer", "pretokenizers")) {
      if (notation_.byte_level)
        fail("the pre-tokenizer {} after ByteLevel is not supported", text(step, "type"));
      append(result_.pre_tokenizers, read_pre_tokenizer(step));
      notation_.byte_level = text(step, "type") == "ByteLevel";
    }
    for (const json& step : stage("decoder", "decoders")) read_decoder(step);
    read_model(model, configured);
    for (const json& step : stage("post_processor", "processors")) read_post_processor(step);
  }

 private:
  Steps stage(const char* name, const char* list) const {
    return steps_of(optional_part(root_, name), list);
  }

  // Decoding is by token here, so a decoder only tells how spellings stand for bytes.
  void read_decoder(const json& step) {
    const std::string type = text(step, "type");
    if (type == "Metaspace") {
      notation_.space_sign = true;
      result_.adds_leading_space = metaspace_prefix(step) != Prefix::never;
    } else if (type == "WordPiece") {
      result_.adds_leading_space = true;
    } else if (type == "Strip" && text(step, "content") == " " &&
               field<int64_t>(step, "stop") == 0) {
      result_.adds_leading_space = field<int64_t>(step, "start") > 0;
    } else if (type == "Replace") {
      const Normalizer rewrite = replace(pattern_of(step), text(step, "content"));
      if (rewrite("▁a▁b") == " a b") {
        notation_.space_sign = true;
      } else if (rewrite(" a b") == "a b") {
        result_.adds_leading_space = true;
      } else {
        fail("the decoder {} is not supported", step.dump());
      }
    } else if (type != "ByteLevel" && type != "ByteFallback" && type != "Fuse") {
      fail("the decoder {} is not supported", type);
    }
  }

  AddedById added_tokens(AddedById added) const {
    for (const json& entry : optional_part(root_, "added_tokens")) {
      const bool control = flag(entry, "special");
      added.try_emplace(field<int64_t>(entry, "id"),
                        AddedToken{.text = text(entry, "content"),
                                   .control = control,
                                   .normalized = flag(entry, "normalized", !control),
                                   .single_word = flag(entry, "single_word"),
                                   .strips_before = flag(entry, "lstrip"),
                                   .strips_after = flag(entry, "rstrip")});
    }
    return added;
  }

  const Vocabulary& read_vocabulary(const json& model, const AddedById& configured) {
    std::vector<std::string_view>& spellings = lists_.spellings;
    if (spellings.empty()) fail("model.vocab has no tokens");
    const bool byte_fallback = flag(model, "byte_fallback");
    std::vector<Kind> kinds(spellings.size());
    std::ranges::transform(spellings, kinds.begin(), [&](std::string_view spelling) {
      if (spelling.empty()) return Kind::unused;
      return byte_fallback && named_byte(spelling) ? Kind::byte : Kind::ordinary;
    });

    for (auto& [id, token] : added_tokens(configured)) {
      if (id < 0 || std::cmp_greater_equal(id, lists_.id_limit)) {
        fail("the added token {} has the id {}; expected 0 to {} in a file of this size",
             token.text, id, lists_.id_limit - 1);
      }
      token.id = static_cast<Token>(id);
      spellings.resize(std::max<size_t>(spellings.size(), id + 1));
      kinds.resize(spellings.size(), Kind::unused);
      spellings[id] = result_.added_spellings.emplace_front(token.text);
      kinds[id] = token.control ? Kind::control : Kind::added;
      result_.add_token(std::move(token));
    }
    result_.spellings = std::move(lists_.vocabulary_text);
    result_.vocabulary =
        std::make_unique<Vocabulary>(std::move(spellings), std::move(kinds), notation_);
    return *result_.vocabulary;
  }

  // Older files leave the type out.
  std::string model_type(const json& model) const {
    if (const auto type = optional_field<std::string>(model, "type")) return *type;
    if (model.contains("merges")) return "BPE";
    if (!lists_.scores.empty()) return "Unigram";
    return model.contains("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
  }

  void read_model(const json& model, const AddedById& configured) {
    const std::string type = model_type(model);
    if (type != "BPE" && type != "Unigram" && type != "WordPiece")
      fail("the tokenizer model {} is not supported", type);
    if (type != "BPE" && notation_.byte_level) fail("{} with ByteLevel is not supported", type);
    if (type == "WordPiece") notation_.continuation = text(model, "continuing_subword_prefix");
    if (lists_.scores.size() != (type == "Unigram" ? lists_.spellings.size() : 0)) {
      fail("model.vocab does not have the form that {} needs", type);
    }
    const Vocabulary& vocabulary = read_vocabulary(model, configured);
    const auto unknown_name = optional_field<std::string>(model, "unk_token");
    const Token unknown = unknown_name ? vocabulary.find(*unknown_name) : kNoToken;

    if (type == "Unigram") {
      const auto id = optional_field<double>(model, "unk_id");
      result_.model =
          unigram(vocabulary, lists_.scores, id ? result_.checked_id(*id, "unk_id") : kNoToken);
    } else if (type == "WordPiece") {
      result_.model =
          word_piece(vocabulary, unknown, field<int64_t>(model, "max_input_chars_per_word"));
    } else {
      for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
        const json& value = optional_part(model, option);
        if (!value.is_null() && value != 0 && !(value.is_string() && text(model, option).empty()))
          fail("BPE with {} is not supported", option);
      }
      result_.model = bpe_from_merges(vocabulary, lists_.merges,
                                      {.unknown = unknown,
                                       .fuse_unknown = flag(model, "fuse_unk"),
                                       .ignore_merges = flag(model, "ignore_merges")});
    }
  }

  void read_post_processor(const json& step) {
    const std::string type = text(step, "type");
    std::vector<Token> opening;
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      const auto marker = [&](const char* name) {
        const json& pair = part(step, name);
        if (!pair.is_array() || pair.size() != 2 || !pair[1].is_number())
          fail("{} should be a token and its id", name);
        return result_.checked_id(pair[1], name);
      };
      opening.push_back(marker("cls"));
      result_.closing.push_back(marker("sep"));
    } else if (type == "TemplateProcessing") {
      std::vector<Token>* side = &opening;
      for (const json& item : part(step, "single")) {
        if (item.contains("Sequence")) {
          side = &result_.closing;
          continue;
        }
        const std::string name = text(part(item, "SpecialToken"), "id");
        const json& marker = part(part(step, "special_tokens"), name.c_str());
        for (const double id : field<std::vector<double>>(marker, "ids"))
          side->push_back(result_.checked_id(id, name));
        if (side->size() > kMaxMarkers)
          fail("the post-processor adds more than {} tokens", kMaxMarkers);
      }
    } else if (type != "ByteLevel") {
      fail("the post-processor {} is not supported", type);
    }
    result_.opening.insert(result_.opening.begin(), opening.begin(), opening.end());
  }

  Definition& result_;
  json root_;
  JsonLists lists_;
  Notation notation_;
};

}  // namespace

Definition read_folder_definition(const Checkpoint& checkpoint) {
  const std::filesystem::path path = checkpoint.path() / "tokenizer.json";
  if (!is_present(path)) {
    fail("{} has no tokenizer.json; transformers writes one when it saves the model's tokenizer",
         checkpoint.path().string());
  }
  const auto config = SettingsFile::read_json(checkpoint.path() / "tokenizer_config.json");
  const AddedById configured = configured_added_tokens(config);
  const Mapping file = map_text_file(path);
  Definition definition;
  within_file(path, [&] { JsonReader(file.text(), definition).read(configured); });
  read_special_tokens(checkpoint, config, definition);
  return definition;
}

}  // namespace tensai::tokenizer
