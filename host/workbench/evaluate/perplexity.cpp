#include "host/workbench/evaluate/perplexity.hpp"

#include <cmath>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

// Bounds the logits that are held at once.
constexpr size_t kRowsAtOnce = 256;

class Mean {
 public:
  void add(double value) {
    const double step = value - mean_;
    mean_ += step / ++count_;
    squares_ += step * (value - mean_);
  }
  Estimate estimate() const { return {mean_, std::sqrt(squares_ / count_ / (count_ - 1))}; }
  Estimate exponential() const { return {std::exp(mean_), std::exp(mean_) * estimate().error}; }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

struct Prediction {
  std::span<const float> logits;
  size_t favourite;
  double log_total;

  explicit Prediction(std::span<const float> row)
      : logits(row), favourite(std::ranges::max_element(row) - row.begin()) {
    const float top = row[favourite];
    double total = 0;
    // Zero times a logit makes an infinite one a NaN too.
    for (const float logit : row) total += std::exp(logit - top) + 0 * logit;
    log_total = top + std::log(total);
  }
  double log_probability(size_t token) const { return logits[token] - log_total; }
};

struct Score {
  double loss = 0;
  double base_loss = 0;
  double kl = 0;
  bool agrees = false;
};

Score score_token(Token next, std::span<const float> logits, std::span<const float> base_logits) {
  const Prediction predicted(logits);
  Score score{.loss = -predicted.log_probability(next)};
  if (base_logits.empty()) return score;
  const Prediction base(base_logits);
  score.base_loss = -base.log_probability(next);
  score.agrees = base.favourite == predicted.favourite;
  for (size_t token = 0; token < logits.size(); ++token) {
    const double expected = base.log_probability(token);
    score.kl +=
        std::exp(static_cast<float>(expected)) * (expected - predicted.log_probability(token));
  }
  return score;
}

// A model on its way through one chunk.
struct Reader {
  Engine& engine;
  Sequence sequence = engine.start();

  Logits predict(std::span<const Token> tokens) {
    return engine.step({&sequence, tokens, tokens.size()});
  }
};

std::vector<Score> score_chunk(OpenedModel& model, OpenedModel* base,
                               std::span<const Token> chunk) {
  std::vector<Reader> readers;
  for (OpenedModel* each : {&model, base}) {
    if (each == nullptr) continue;
    Reader& reader = readers.emplace_back(Reader{each->engine()});
    reader.engine.read(reader.sequence, chunk.first(chunk.size() / 2));
  }
  std::vector<Score> scores(chunk.size() - 1 - chunk.size() / 2);
  for (size_t done = 0; done < scores.size(); done += kRowsAtOnce) {
    const auto rest = chunk.subspan(chunk.size() / 2 + done);
    const auto rows = static_cast<uint32_t>(std::min(kRowsAtOnce, scores.size() - done));
    const Logits logits = readers.front().predict(rest.first(rows));
    const Logits base_logits =
        base != nullptr ? readers.back().predict(rest.first(rows)) : Logits{};
    model.engine().pool().run({&rows, 1}, [&](size_t, size_t row, size_t) {
      scores[done + row] = score_token(rest[row + 1], logits[row], base_logits[row]);
    });
  }
  return scores;
}

void check_models(const OpenedModel& model, const OpenedModel* base, const Chunks& chunks) {
  const size_t width = model.plan().graph.output.size();
  if (const Token last = std::ranges::max(chunks.tokens); static_cast<size_t>(last) >= width) {
    fail("the text has the token {}, outside the model's vocabulary of {}", last, width);
  }
  if (base != nullptr && base->plan().graph.output.size() != width) {
    fail("the base predicts {} tokens and the model {}: they must share a vocabulary",
         base->plan().graph.output.size(), width);
  }
}

}  // namespace

PerplexityResult measure_perplexity(OpenedModel& model, OpenedModel* base, const Chunks& chunks,
                                    const std::function<void(const PerplexityResult&)>& progress) {
  check_models(model, base, chunks);
  PerplexityResult result;
  Mean loss;
  Mean base_loss;
  Mean kl;
  Mean agreement;
  while (result.chunks < chunks.count()) {
    for (const Score& score : score_chunk(model, base, chunks[result.chunks++])) {
      if (!std::isfinite(score.loss + score.base_loss)) {
        const OpenedModel* broken = base != nullptr && std::isfinite(score.loss) ? base : &model;
        fail("{} gives logits that are not finite in chunk {}: its weights are damaged",
             broken->checkpoint().path().string(), result.chunks);
      }
      ++result.tokens;
      loss.add(score.loss);
      base_loss.add(score.base_loss);
      kl.add(score.kl);
      agreement.add(score.agrees ? 1 : 0);
    }
    result.perplexity = loss.exponential();
    if (base != nullptr) {
      result.divergence = {base_loss.exponential(), kl.estimate(), agreement.estimate().value};
    }
    progress(result);
  }
  return result;
}

}  // namespace tensai
