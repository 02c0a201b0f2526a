#include "host/inference/embed/embedder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/inference/model/footprint.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

ModelOptions with_entry(ModelOptions options, const char* entry) {
  options.plan.entry = entry;
  options.most_drafts = 0;
  options.takes_pictures = false;
  options.plan.cache.least_bytes = kLeastCachedEncoderBytes;
  return options;
}

bool has_encoder_entry(const ModelOptions& model, const char* entry) {
  try {
    return !OpenedModel(with_entry(model, entry), {}).plan().graph.causal;
  } catch (const Error&) {
    // A family need not declare it. Any other fault shows again when the model is loaded.
    return false;
  }
}

Pooling pooling_of(const OpenedModel& model, const EmbedOptions& options) {
  if (!options.ranks) {
    return options.pooling ? *options.pooling : declared_pooling(model.checkpoint());
  }
  if (const size_t labels = model.plan().graph.output.size(); labels != 1) {
    fail("{} has {} labels, and ranking needs one score", model.checkpoint().path().string(),
         labels);
  }
  return Pooling::first;
}

TextSettings settings_of(const OpenedModel& model, const ModelOptions& asked,
                         const EmbedOptions& options) {
  TextSettings settings = read_text_settings(model.checkpoint());
  if (asked.plan.context != 0) settings.most_tokens = 0;
  if (options.prefix && !options.ranks) settings.prefix = *options.prefix;
  return settings;
}

size_t within(size_t limit, size_t size) { return limit == 0 ? size : std::min(limit, size); }

size_t opening_markers(const Tokenizer& tokenizer) {
  const std::vector<Token> markers = tokenizer.encode_with_markers("");
  return std::ranges::mismatch(markers, tokenizer.encode_with_markers("a")).in1 - markers.begin();
}

}  // namespace

Embedder::Embedder(const ModelOptions& model, const EmbedOptions& options, Log log)
    : model_(with_entry(model, options.ranks ? "scores" : "hidden"), std::move(log)),
      pooling_(pooling_of(model_, options)),
      settings_(settings_of(model_, model, options)),
      truncate_(options.truncate),
      ranks_(options.ranks),
      tokenizer_(Tokenizer::load(model_.checkpoint())),
      opening_(opening_markers(tokenizer_)),
      closing_(tokenizer_.encode_with_markers("").size() - opening_),
      unpooled_(settings_.pools_prefix || settings_.prefix.empty()
                    ? 0
                    : encode(settings_.prefix).size() - closing_),
      engine_(model_.engine()),
      most_tokens_(within(settings_.most_tokens,
                          tokens_that_fit(engine_.plan(), engine_.pages().budget_bytes()))),
      width_(within(settings_.dimensions, engine_.plan().graph.output.size())) {}

std::vector<Token> Embedder::encode(std::string_view text) const {
  if (!settings_.lowercase) return tokenizer_.encode_with_markers(text);
  return tokenizer_.encode_with_markers(unicode::lowercase(text));
}

EmbedText Embedder::tokenize(std::string_view text, std::string_view origin,
                             std::optional<bool> truncate) const {
  std::vector<Token> tokens = encode(std::string(settings_.prefix).append(text));
  if (!ranks_ && truncate.value_or(truncate_)) cut(tokens, opening_, origin);
  check(tokens, origin);
  return {std::move(tokens)};
}

EmbedText Embedder::tokenize_pair(const EmbedText& query, std::string_view document,
                                  std::string_view origin) const {
  EmbedText pair = query;
  std::vector<Token>& tokens = pair.tokens;
  // RoBERTa's vocabularies have their separator twice between the texts.
  if (tokenizer_.piece(tokens.back()) == "</s>") tokens.push_back(tokens.back());
  const size_t second_start = tokens.size();
  if (engine_.plan().graph.segment_limit >= 2) pair.second_segment = second_start;
  const std::vector<Token> second = encode(document);
  std::ranges::copy(std::span(second).subspan(opening_), std::back_inserter(tokens));
  if (truncate_) cut(tokens, second_start, origin);
  check(tokens, origin);
  return pair;
}

void Embedder::cut(std::vector<Token>& tokens, size_t kept, std::string_view origin) const {
  if (tokens.size() <= most_tokens_ || kept + closing_ >= most_tokens_) return;
  model_.log().notice(
      fmt::format("{} is cut from {} tokens to {}", origin, tokens.size(), most_tokens_));
  const auto closing = tokens.end() - static_cast<ptrdiff_t>(closing_);
  tokens.erase(closing - static_cast<ptrdiff_t>(tokens.size() - most_tokens_), closing);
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

std::vector<Embedding> Embedder::embed(std::span<const EmbedText> texts) {
  std::vector<Embedding> vectors(texts.size(), Embedding(width()));
  const size_t chunk = engine_.chunk_rows();
  size_t most_texts = SIZE_MAX;
  for (size_t first = 0; first < texts.size();) {
    if (engine_.plan().graph.causal && texts[first].tokens.size() > chunk) {
      embed_in_chunks(texts[first].tokens, vectors[first]);
      ++first;
      continue;
    }
    size_t count = 1;
    for (size_t rows = texts[first].tokens.size();
         first + count < texts.size() && count < most_texts; ++count) {
      rows += texts[first + count].tokens.size();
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
  for (Embedding& vector : vectors) {
    if (!std::isfinite(dot(vector, vector))) {
      fail("the model's output is not finite: its weights may be damaged");
    }
    // The mean needs no division, since only the direction is kept.
    if (!ranks_) normalize(vector);
  }
  return vectors;
}

void Embedder::embed_together(std::span<const EmbedText> texts, std::span<Embedding> sums) {
  std::vector<Sequence> sequences;
  sequences.reserve(texts.size());
  std::vector<Feed> feeds;
  for (const auto& [tokens, second_segment] : texts) {
    feeds.push_back({.sequence = &sequences.emplace_back(engine_.start()),
                     .tokens = tokens,
                     .outputs = tokens.size(),
                     .second_segment = second_segment});
  }
  const Logits rows = engine_.step(feeds);
  std::span<float> rest = rows.values;
  for (size_t index = 0; index < texts.size(); ++index) {
    const size_t length = texts[index].tokens.size();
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
  const size_t first = std::min(unpooled_, length - 1);
  const size_t only = pooling_ == Pooling::first ? first : length - 1;
  for (size_t row = 0; row < rows.rows(); ++row) {
    if (pooling_ == Pooling::mean ? start + row < first : start + row != only) continue;
    std::ranges::transform(sum, rows[row], sum.begin(), std::plus());
  }
}

ModelKind kind_of(const ModelOptions& model) {
  if (!has_encoder_entry(model, "hidden")) return ModelKind::decoder;
  return has_encoder_entry(model, "scores") ? ModelKind::cross_encoder : ModelKind::encoder;
}

void normalize(std::span<float> vector) {
  const double length = std::sqrt(dot(vector, vector));
  if (length == 0) return;
  for (float& value : vector) value = static_cast<float>(value / length);
}

double dot(std::span<const float> left, std::span<const float> right) {
  return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0, std::plus(),
                               std::multiplies<double>());
}

}  // namespace tensai
