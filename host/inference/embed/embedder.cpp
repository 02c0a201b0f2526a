#include "host/inference/embed/embedder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/inference/model/footprint.hpp"
#include "host/models/catalog/supported_model.hpp"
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

bool has_entry(const ModelOptions& model, const char* entry) {
  try {
    const OpenedModel opened(with_entry(model, entry), {});
    return true;
  } catch (const Error&) {
    // A family need not declare it. Any other fault shows again when the model is loaded.
    return false;
  }
}

std::optional<Verdict> verdict_of(const ModelOptions& model) {
  return read_verdict(resolve_supported_model(model.reference, model.plugin_folders));
}

Pooling pooling_of(const OpenedModel& model, const EmbedOptions& options,
                   const std::optional<Verdict>& verdict) {
  if (!options.ranks) {
    return options.pooling ? *options.pooling : declared_pooling(model.checkpoint());
  }
  const std::string path = model.checkpoint().path();
  const size_t outputs = model.plan().graph.output.size();
  if (!verdict && outputs != 1)
    fail("{} has {} labels, and ranking needs one score", path, outputs);
  if (const size_t token = verdict ? std::max(verdict->yes, verdict->no.value_or(0)) : 0;
      token >= outputs) {
    fail("{}: its LogitScore module names the token {}, outside the vocabulary of {}", path, token,
         outputs);
  }
  return model.plan().graph.causal ? Pooling::last : Pooling::first;
}

size_t tokens_after_document(const PairPrompt& prompt, const Tokenizer& tokenizer) {
  const auto backwards = [&](std::string_view document) {
    return tokenizer.encode(prompt("a", document)) | std::views::reverse;
  };
  const auto one = backwards("a");
  return std::ranges::mismatch(one, backwards("b")).in1 - one.begin();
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
    : verdict_(options.ranks ? verdict_of(model) : std::nullopt),
      model_(with_entry(model, verdict_        ? "logits"
                               : options.ranks ? "scores"
                                               : "hidden"),
             std::move(log)),
      pooling_(pooling_of(model_, options, verdict_)),
      settings_(settings_of(model_, model, options)),
      truncate_(options.truncate),
      ranks_(options.ranks),
      tokenizer_(Tokenizer::load(model_.checkpoint())),
      prompt_(ranks_ && model_.plan().graph.causal
                  ? read_pair_prompt(model_.checkpoint(), tokenizer_, settings_.prefix)
                  : nullptr),
      dense_(ranks_ || options.pooling
                 ? std::vector<DenseLayer>()
                 : read_dense_layers(model_.checkpoint(), model_.plan().graph.output.size())),
      opening_(opening_markers(tokenizer_)),
      closing_(prompt_ ? tokens_after_document(prompt_, tokenizer_)
                       : tokenizer_.encode_with_markers("").size() - opening_),
      unpooled_(ranks_ || settings_.pools_prefix || settings_.prefix.empty()
                    ? 0
                    : encode(settings_.prefix).size() - closing_),
      engine_(model_.engine()),
      most_tokens_(within(settings_.most_tokens,
                          tokens_that_fit(engine_.plan(), engine_.pages().budget_bytes()))),
      width_(ranks_
                 ? 1
                 : within(settings_.dimensions, dense_.empty() ? engine_.plan().graph.output.size()
                                                               : dense_.back().outputs())) {}

std::vector<Token> Embedder::encode(std::string_view text) const {
  if (!settings_.lowercase) return tokenizer_.encode_with_markers(text);
  return tokenizer_.encode_with_markers(unicode::lowercase(text));
}

EmbedText Embedder::tokenize(std::string_view text, std::string_view origin,
                             std::optional<bool> truncate) const {
  if (prompt_) {
    EmbedText query{.tokens = tokenizer_.encode(prompt_(text, "")), .query = std::string(text)};
    check(query.tokens, origin);
    return query;
  }
  std::vector<Token> tokens = encode(std::string(settings_.prefix).append(text));
  if (!ranks_ && truncate.value_or(truncate_)) cut(tokens, opening_, origin);
  check(tokens, origin);
  return {std::move(tokens)};
}

EmbedText Embedder::tokenize_pair(const EmbedText& query, std::string_view document,
                                  std::string_view origin) const {
  if (prompt_) {
    // The whole prompt at once, since a token may span the start of the document.
    std::vector<Token> tokens = tokenizer_.encode(prompt_(query.query, document));
    const size_t shared = std::ranges::mismatch(tokens, query.tokens).in1 - tokens.begin();
    if (truncate_) cut(tokens, shared, origin);
    check(tokens, origin);
    return {std::move(tokens)};
  }
  EmbedText pair = query;
  std::vector<Token>& tokens = pair.tokens;
  // RoBERTa's vocabularies have their separator twice between the texts, and one segment.
  const bool is_doubled = tokenizer_.piece(tokens.back()) == "</s>";
  if (is_doubled) tokens.push_back(tokens.back());
  const size_t second_start = tokens.size();
  if (!is_doubled && engine_.plan().graph.segment_limit >= 2) pair.second_segment = second_start;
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
  const size_t pooled = dense_.empty() ? width_ : engine_.plan().graph.output.size();
  std::vector<Embedding> vectors(texts.size(), Embedding(pooled));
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
  for (auto [vector, text] : std::views::zip(vectors, texts)) finish(vector, text.tokens.size());
  return vectors;
}

void Embedder::finish(Embedding& sum, size_t length) const {
  // Otherwise the mean needs no division, since only the direction is kept.
  if (!dense_.empty() && pooling_ == Pooling::mean) {
    const auto rows = static_cast<float>(length - std::min(unpooled_, length - 1));
    for (float& value : sum) value /= rows;
  }
  for (const DenseLayer& layer : dense_) sum = layer(sum);
  sum.resize(width_);
  if (!std::isfinite(dot(sum, sum))) {
    fail("the model's output is not finite: its weights may be damaged");
  }
  if (!ranks_) normalize(sum);
}

void Embedder::embed_together(std::span<const EmbedText> texts, std::span<Embedding> sums) {
  std::vector<Sequence> sequences;
  sequences.reserve(texts.size());
  std::vector<Feed> feeds;
  for (const EmbedText& text : texts) {
    feeds.push_back({.sequence = &sequences.emplace_back(engine_.start()),
                     .tokens = text.tokens,
                     .outputs = rows_needed(text.tokens.size()),
                     .second_segment = text.second_segment});
  }
  const Logits rows = engine_.step(feeds);
  std::span<float> rest = rows.values;
  for (size_t index = 0; index < texts.size(); ++index) {
    const size_t length = texts[index].tokens.size();
    const size_t count = feeds[index].outputs;
    pool({rest.first(count * rows.width), rows.width}, length - count, length, sums[index]);
    rest = rest.subspan(count * rows.width);
  }
}

void Embedder::embed_in_chunks(std::span<const Token> text, Embedding& sum) {
  Sequence sequence = engine_.start();
  for (size_t start = 0; start < text.size(); start = sequence.size()) {
    const auto chunk = text.subspan(start, std::min(engine_.chunk_rows(), text.size() - start));
    const size_t end = start + chunk.size();
    const size_t first = std::clamp(text.size() - rows_needed(text.size()), start, end);
    const Logits rows = engine_.step({&sequence, chunk, end - first});
    if (first < end) pool(rows, first, text.size(), sum);
  }
}

void Embedder::pool(const Logits& rows, size_t start, size_t length, Embedding& sum) const {
  const size_t first = std::min(unpooled_, length - 1);
  const size_t only = pooling_ == Pooling::first ? first : length - 1;
  for (size_t row = 0; row < rows.rows(); ++row) {
    if (pooling_ == Pooling::mean ? start + row < first : start + row != only) continue;
    if (verdict_) {
      sum[0] = verdict_->score(rows[row]);
    } else {
      std::ranges::transform(sum, rows[row], sum.begin(), std::plus());
    }
  }
}

ModelKind kind_of(const ModelOptions& model) {
  if (has_entry(model, "logits"))
    return verdict_of(model) ? ModelKind::cross_encoder : ModelKind::decoder;
  if (has_entry(model, "scores")) return ModelKind::cross_encoder;
  return has_entry(model, "hidden") ? ModelKind::encoder : ModelKind::decoder;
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
