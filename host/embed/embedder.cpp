#include "host/embed/embedder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "host/generate/footprint.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

ModelOptions for_hidden_rows(ModelOptions options) {
  options.plan.entry = "hidden";
  return options;
}

}  // namespace

Embedder::Embedder(const ModelOptions& model, const EmbedOptions& options, Log log)
    : model_(for_hidden_rows(model), std::move(log)),
      pooling_(options.pooling ? *options.pooling : declared_pooling(model_.checkpoint())),
      truncate_(options.truncate),
      tokenizer_(Tokenizer::load(model_.checkpoint())),
      engine_(model_.engine()),
      most_tokens_(tokens_that_fit(engine_.plan(), engine_.pages().budget_bytes())) {}

std::vector<Token> Embedder::tokenize(std::string_view text, std::string_view origin) const {
  std::vector<Token> tokens = tokenizer_.encode_with_markers(text);
  if (truncate_ && tokens.size() > most_tokens_) {
    const std::vector<Token> markers = tokenizer_.encode_with_markers("");
    if (markers.size() < most_tokens_) {
      model_.log().notice(
          fmt::format("{} is cut from {} tokens to {}", origin, tokens.size(), most_tokens_));
      const ptrdiff_t closing = markers.end() - std::ranges::mismatch(markers, tokens).in1;
      tokens.erase(tokens.begin() + static_cast<ptrdiff_t>(most_tokens_) - closing,
                   tokens.end() - closing);
    }
  }
  check(tokens, origin);
  return tokens;
}

void Embedder::check(std::span<const Token> tokens, std::string_view origin) const {
  if (tokens.empty()) fail("{} is empty", origin);
  if (tokens.size() > most_tokens_) {
    fail("{} has {} tokens and the maximum context length is {}: shorten it, or use -truncate",
         origin, tokens.size(), most_tokens_);
  }
  const size_t vocabulary = engine_.plan().graph.vocabulary;
  if (const Token largest = std::ranges::max(tokens); std::cmp_greater_equal(largest, vocabulary)) {
    fail("{} has the token id {}, outside the vocabulary of {}", origin, largest, vocabulary);
  }
}

std::vector<Embedding> Embedder::embed(std::span<const std::vector<Token>> texts) {
  std::vector<Embedding> vectors(texts.size(), Embedding(width()));
  const size_t chunk = engine_.chunk_rows();
  size_t most_texts = SIZE_MAX;
  for (size_t first = 0; first < texts.size();) {
    if (engine_.plan().graph.causal && texts[first].size() > chunk) {
      embed_in_chunks(texts[first], vectors[first]);
      ++first;
      continue;
    }
    size_t count = 1;
    for (size_t rows = texts[first].size(); first + count < texts.size() && count < most_texts;
         ++count) {
      rows += texts[first + count].size();
      if (rows > chunk) break;
    }
    try {
      embed_together(texts.subspan(first, count), std::span(vectors).subspan(first, count));
      first += count;
    } catch (const OutOfPages&) {
      if (count == 1) throw;
      most_texts = count / 2;
    }
  }
  // The mean needs no division, since only the direction is kept.
  for (Embedding& vector : vectors) normalize(vector);
  return vectors;
}

void Embedder::embed_together(std::span<const std::vector<Token>> texts,
                              std::span<Embedding> sums) {
  std::vector<Sequence> sequences;
  sequences.reserve(texts.size());
  std::vector<Feed> feeds;
  for (const std::vector<Token>& text : texts) {
    feeds.push_back({&sequences.emplace_back(engine_.start()), text, text.size()});
  }
  const Logits rows = engine_.step(feeds);
  std::span<float> rest = rows.values;
  for (size_t index = 0; index < texts.size(); ++index) {
    const size_t length = texts[index].size();
    pool({rest.first(length * rows.width), rows.width}, 0, length, sums[index]);
    rest = rest.subspan(length * rows.width);
  }
}

void Embedder::embed_in_chunks(std::span<const Token> text, Embedding& sum) {
  Sequence sequence = engine_.start();
  for (size_t start = 0; start < text.size(); start = sequence.size()) {
    const auto chunk = text.subspan(start, std::min(engine_.chunk_rows(), text.size() - start));
    pool(engine_.step({&sequence, chunk, chunk.size()}), start, text.size(), sum);
  }
}

void Embedder::pool(const Logits& rows, size_t start, size_t length, Embedding& sum) const {
  const size_t only = pooling_ == Pooling::first ? 0 : length - 1;
  for (size_t row = 0; row < rows.rows(); ++row) {
    if (pooling_ != Pooling::mean && start + row != only) continue;
    std::ranges::transform(sum, rows[row], sum.begin(), std::plus());
  }
}

bool is_encoder(const ModelOptions& model) {
  try {
    return !OpenedModel(for_hidden_rows(model), {}).plan().graph.causal;
  } catch (const Error&) {
    // A family need not declare hidden rows. Any other fault shows again when the model is loaded.
    return false;
  }
}

void normalize(std::span<float> vector) {
  const double length = std::sqrt(dot(vector, vector));
  if (!std::isfinite(length)) fail("the model's output is not finite: its weights may be damaged");
  if (length == 0) return;
  for (float& value : vector) value = static_cast<float>(value / length);
}

double dot(std::span<const float> left, std::span<const float> right) {
  return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0, std::plus(),
                               std::multiplies<double>());
}

}  // namespace tensai
