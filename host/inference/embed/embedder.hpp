#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "host/inference/model/model.hpp"
#include "host/models/embedding/dense.hpp"
#include "host/models/embedding/judging.hpp"
#include "host/models/embedding/pooling.hpp"
#include "host/models/embedding/text_settings.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

using Embedding = std::vector<float>;

struct EmbedText {
  std::vector<Token> tokens;
  size_t second_segment = SIZE_MAX;  // where the second text of a pair starts
  std::string query;                 // only for a decoder that ranks, whose prompt it is part of
};

struct EmbedOptions {
  std::optional<Pooling> pooling;     // in place of the checkpoint's own, and of its Dense modules
  std::optional<std::string> prefix;  // of every text; nothing: the model's default prompt
  bool truncate = false;              // whether too long a text is cut, with a notice, or refused
  bool ranks = false;  // whether a vector is a reranker's one score for a pair of texts
};

// Turns texts into vectors of unit length, with an encoder or a decoder. The const calls may run on
// any thread, also while one thread embeds.
class Embedder {
 public:
  // Reads the weights.
  Embedder(const ModelOptions& model, const EmbedOptions& options, Log log);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t most_tokens() const { return most_tokens_; }
  const OpenedModel& model() const { return model_; }
  size_t width() const { return width_; }

  // With the prefix and the model's markers. `origin` names the text in errors. `truncate`
  // overrides the option.
  EmbedText tokenize(std::string_view text, std::string_view origin,
                     std::optional<bool> truncate = {}) const;
  // Only the document is ever cut.
  EmbedText tokenize_pair(const EmbedText& query, std::string_view document,
                          std::string_view origin) const;
  // Fails for ids that `embed` would not take.
  void check(std::span<const Token> tokens, std::string_view origin) const;

  // Many texts share a pass over the weights, and each gets the vector that it would get alone.
  std::vector<Embedding> embed(std::span<const EmbedText> texts);

 private:
  std::vector<Token> encode(std::string_view text) const;
  // Removes tokens from before the closing marker, and none of the first `kept`.
  void cut(std::vector<Token>& tokens, size_t kept, std::string_view origin) const;
  // How many of a text's last rows its vector is made from.
  size_t rows_needed(size_t length) const { return pooling_ == Pooling::last ? 1 : length; }
  // From the sum of the rows of a text of `length` tokens to its vector.
  void finish(Embedding& sum, size_t length) const;
  void embed_together(std::span<const EmbedText> texts, std::span<Embedding> sums);
  void embed_in_chunks(std::span<const Token> text, Embedding& sum);
  // `rows` are those of a text of `length` tokens, from position `start` on.
  void pool(const Logits& rows, size_t start, size_t length, Embedding& sum) const;

  std::optional<Verdict> verdict_;  // if scores are made from logits
  OpenedModel model_;
  Pooling pooling_;
  TextSettings settings_;
  bool truncate_;
  bool ranks_;
  Tokenizer tokenizer_;
  PairPrompt prompt_;  // only for a decoder that ranks
  std::vector<DenseLayer> dense_;
  size_t opening_;   // how many markers come before a text
  size_t closing_;   // and after it, or how many tokens of the prompt follow the document
  size_t unpooled_;  // rows at a text's start
  Engine& engine_;
  size_t most_tokens_;
  size_t width_;
};

// By what a model is for. Any that ranks is a cross-encoder, and any other that cannot generate is
// an encoder.
enum class ModelKind { decoder, encoder, cross_encoder };
ModelKind kind_of(const ModelOptions& model);

// Scales it to unit length, unless it is zero.
void normalize(std::span<float> vector);
double dot(std::span<const float> left, std::span<const float> right);

}  // namespace tensai
