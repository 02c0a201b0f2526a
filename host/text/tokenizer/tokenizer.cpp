#include "host/text/tokenizer/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/definition.hpp"
#include "host/text/tokenizer/end_tokens.hpp"
#include "host/text/tokenizer/word_cache.hpp"

namespace tensai {

using namespace tokenizer;

namespace {

// Positions in a word have 32 bits.
constexpr size_t kMaxTextBytes = size_t{1} << 30;

void check_size(std::string_view text) {
  if (text.size() > kMaxTextBytes)
    fail("cannot tokenize {} bytes at once; the limit is 1 GiB", text.size());
}

}  // namespace

// Added tokens, normalizers, normalized added tokens, pre-tokenizers, and the model, in that order.
class Tokenizer::Pipeline : public Definition {
 public:
  Pipeline(Definition definition, TextRules rules)
      : Definition(std::move(definition)), rules_(std::move(rules)) {
    std::vector<AddedToken> verbatim;
    std::vector<AddedToken> normalized;
    for (AddedToken& token : std::exchange(added, {})) {
      // Plain ranges refer to the text as given, so that is where control tokens are found.
      const bool later = token.normalized && !token.control;
      if (later) token.text = normalize(token.text);
      (later ? normalized : verbatim).push_back(std::move(token));
    }
    verbatim_ = AddedTokens(std::move(verbatim));
    normalized_ = AddedTokens(std::move(normalized));
    if (auto step = model->harmless_split()) pre_tokenizers.push_back(*std::move(step));

    if (eos) end_tokens.push_back(*eos);
    append(end_tokens, spelled_end_tokens(*vocabulary));
    std::ranges::sort(end_tokens);
    end_tokens.erase(std::ranges::unique(end_tokens).begin(), end_tokens.end());
  }

  const TextRules& rules() const { return rules_; }

  // Appends to `tokens`.
  std::vector<Token> encode(std::string_view text, std::span<const ByteRange> plain,
                            std::vector<Token> tokens = {}) const {
    check_size(text);
    if (const size_t valid = unicode::valid_length(text); valid < text.size()) {
      fail("the text is not valid UTF-8: byte 0x{:02X} at offset {}",
           static_cast<uint8_t>(text[valid]), valid);
    }
    WordCache cache(*model, text.size());
    std::vector<WordSink> steps(pre_tokenizers.size() + 1);
    steps.back() = [&](Word word) { cache.encode(word.text, tokens); };
    for (size_t i = 0; i < pre_tokenizers.size(); ++i) {
      steps[i] = [&step = pre_tokenizers[i], &next = steps[i + 1]](Word word) { step(word, next); };
    }

    verbatim_.split(text, plain, tokens, [&](std::string_view stretch) {
      const std::string normal = normalize(stretch);
      normalized_.split(normal, {}, tokens, [&](std::string_view rest) {
        steps.front()({rest, stretch.data() == text.data() && rest.data() == normal.data()});
      });
    });
    return tokens;
  }

 private:
  std::string normalize(std::string_view text) const {
    std::string result(text);
    for (const Normalizer& normalizer : normalizers) {
      if (result.empty()) break;
      result = normalizer(result);
      check_size(result);
      check_growth(text.size(), result.size());
    }
    return result;
  }

  TextRules rules_;
  AddedTokens verbatim_;
  AddedTokens normalized_;
};

Tokenizer Tokenizer::load(const Checkpoint& checkpoint) {
  const bool gguf = checkpoint.container() == Container::gguf;
  return Tokenizer(std::make_shared<const Pipeline>(
      gguf ? read_gguf_definition(checkpoint) : read_folder_definition(checkpoint),
      checkpoint.text_rules()));
}

std::vector<Token> Tokenizer::encode_plain(std::string_view text) const {
  return pipeline_->encode(text, std::array{ByteRange{0, text.size()}});
}

std::vector<Token> Tokenizer::encode(const MarkedText& prompt) const {
  return pipeline_->encode(prompt.text, prompt.plain);
}

std::vector<Token> Tokenizer::encode_raw_prompt(std::string_view text) const {
  return pipeline_->encode(text, {}, pipeline_->opening);
}

std::vector<Token> Tokenizer::encode_with_markers(std::string_view text) const {
  std::vector<Token> tokens = pipeline_->opening;
  append(tokens, encode_plain(text));
  append(tokens, pipeline_->closing);
  return tokens;
}

std::string_view Tokenizer::piece(Token token) const {
  return pipeline_->vocabulary->contains(token) ? pipeline_->vocabulary->piece(token) : "";
}

bool Tokenizer::is_control(Token token) const {
  return pipeline_->vocabulary->contains(token) &&
         pipeline_->vocabulary->kind(token) == Kind::control;
}

size_t Tokenizer::size() const { return pipeline_->vocabulary->size(); }
bool Tokenizer::adds_leading_space() const { return pipeline_->adds_leading_space; }
std::optional<Token> Tokenizer::bos() const { return pipeline_->bos; }
std::optional<Token> Tokenizer::eos() const { return pipeline_->eos; }
std::span<const Token> Tokenizer::end_tokens() const { return pipeline_->end_tokens; }
std::span<const Token> Tokenizer::suppressed_tokens() const { return pipeline_->suppressed_tokens; }
const TextRules& Tokenizer::rules() const { return pipeline_->rules(); }

}  // namespace tensai
