#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "host/embed/pooling.hpp"
#include "host/generate/model.hpp"
#include "host/tokenizer/tokenizer.hpp"

namespace tensai {

using Embedding = std::vector<float>;

struct EmbedOptions {
  std::optional<Pooling> pooling;  // nothing: as the checkpoint declares
  bool truncate = false;           // whether too long a text is cut, with a notice, or refused
};

// Turns texts into vectors of unit length, with an encoder or a decoder. The const calls may run on
// any thread, also while one thread embeds.
class Embedder {
 public:
  // Reads the weights.
  Embedder(const ModelOptions& model, const EmbedOptions& options, Log log);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t most_tokens() const { return most_tokens_; }
  size_t width() const { return engine_.plan().graph.output.size(); }

  // With the model's markers. `origin` names the text in errors.
  std::vector<Token> tokenize(std::string_view text, std::string_view origin) const;
  // Fails for ids that `embed` would not take.
  void check(std::span<const Token> tokens, std::string_view origin) const;

  // Many texts share a pass over the weights, and each gets the vector that it would get alone.
  std::vector<Embedding> embed(std::span<const std::vector<Token>> texts);

 private:
  void embed_together(std::span<const std::vector<Token>> texts, std::span<Embedding> sums);
  void embed_in_chunks(std::span<const Token> text, Embedding& sum);
  // `rows` are those of a text of `length` tokens, from position `start` on.
  void pool(const Logits& rows, size_t start, size_t length, Embedding& sum) const;

  OpenedModel model_;
  Pooling pooling_;
  bool truncate_;
  Tokenizer tokenizer_;
  Engine& engine_;
  size_t most_tokens_;
};

// Whether the model attends both ways, and so can embed but not generate.
bool is_encoder(const ModelOptions& model);

// Scales it to unit length, unless it is zero.
void normalize(std::span<float> vector);
double dot(std::span<const float> left, std::span<const float> right);

}  // namespace tensai
