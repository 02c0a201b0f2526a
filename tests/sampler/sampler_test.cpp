#include "host/inference/sampler/sampler.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>
#include <vector>

#include "host/inference/sampler/candidates.hpp"
#include "tests/support/errors.hpp"

namespace tensai {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Logits = std::vector<float>;
using Tokens = std::vector<Token>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Tokens ranking(const Logits& logits) {
  Tokens order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Token token) { return std::pair(-logits[token], token); });
  return order;
}

// The oracle: each token's probability, by sorting and cutting as the options describe it.
std::vector<double> probabilities(const Logits& logits, const SamplingOptions& options) {
  Tokens order = ranking(logits);
  if (options.top_k > 0) order.resize(std::min<size_t>(order.size(), options.top_k));
  const auto weight = [&](Token token) {
    return std::exp((double{logits[token]} - logits[order[0]]) / options.temperature);
  };
  double total = 0;
  for (const Token token : order) total += weight(token);

  std::vector<double> result(logits.size());
  double kept = 0;
  for (const Token token : order) {
    if (kept > 0 && (kept >= options.top_p * total || weight(token) < options.min_p)) break;
    kept += result[token] = weight(token);
  }
  for (double& probability : result) probability /= kept;
  return result;
}

// The reply of a model whose logits never change.
Tokens reply(const Logits& logits, const SamplingOptions& options, int length,
             const Tokens& prompt = {}) {
  Sampler sampler(options, prompt);
  Tokens tokens;
  for (int i = 0; i < length; ++i) {
    Logits scratch = logits;
    tokens.push_back(sampler.sample(scratch));
  }
  return tokens;
}

// Pearson's test, allowing five standard deviations.
void expect_frequencies(const Tokens& tokens, const std::vector<double>& expected) {
  std::vector<int> counts(expected.size());
  for (const Token token : tokens) ++counts.at(token);
  double chi_square = 0;
  int freedom = -1;
  for (size_t token = 0; token < expected.size(); ++token) {
    const double mean = expected[token] * static_cast<double>(tokens.size());
    EXPECT_EQ(counts[token] > 0, mean > 0) << "token " << token;
    if (mean == 0) continue;
    chi_square += std::pow(counts[token] - mean, 2) / mean;
    ++freedom;
  }
  EXPECT_LE(chi_square, freedom + 5 * std::sqrt(2 * freedom));
}

int pick(int from, int to) { return *rc::gen::resize(100, rc::gen::inRange(from, to + 1)); }

// Many ties, some forbidden tokens, and sizes on either side of the sampler's blocks.
Logits random_logits() {
  Logits logits(pick(0, 1) ? pick(1, 70) : pick(1000, 2100));
  const auto levels = static_cast<uint64_t>(pick(1, 1000));
  auto state = static_cast<uint64_t>(pick(0, 1 << 30));
  for (float& logit : logits) {
    state = state * 6364136223846793005 + 1;
    logit = state >> 61 == 0 ? -kInfinity : static_cast<float>((state >> 33) % levels) / 64 - 5;
  }
  logits[state % logits.size()] = -5;
  return logits;
}

TEST(Sampler, GreedyTakesTheFirstInRank) {
  EXPECT_TRUE(rc::check([] {
    const Logits logits = random_logits();
    RC_ASSERT(reply(logits, {}, 1)[0] == ranking(logits)[0]);
  }));
}

TEST(Sampler, TopKKeepsWhatASortKeeps) {
  EXPECT_TRUE(rc::check([] {
    Logits logits = random_logits();
    const size_t count = pick(1, pick(0, 1) ? 40 : static_cast<int>(logits.size()) + 1);
    Logits expected = logits;
    const Tokens order = ranking(logits);
    for (size_t rank = count; rank < order.size(); ++rank) expected[order[rank]] = -kInfinity;
    forbid_all_but_top(logits, count);
    RC_ASSERT(logits == expected);
  }));
}

TEST(Sampler, NeverDrawsATokenThatTheOracleCuts) {
  EXPECT_TRUE(rc::check([] {
    const Logits logits = random_logits();
    // Dividing by a prime keeps a cut off the exact edge of a tie, where rounding would decide.
    const SamplingOptions options{.temperature = static_cast<float>(pick(1, 30)) / 10,
                                  .top_p = static_cast<float>(pick(0, 9973)) / 9973,
                                  .top_k = pick(0, 1) * pick(1, 50),
                                  .min_p = static_cast<float>(pick(0, 1) * pick(0, 97)) / 97,
                                  .seed = pick(0, 1000)};
    const auto expected = probabilities(logits, options);
    for (const Token token : reply(logits, options, 50)) RC_ASSERT(expected[token] > 0);
  }));
}

TEST(Sampler, DrawsWithTheOraclesFrequencies) {
  // A dozen candidates with ties, spread over three blocks.
  const Logits candidates{0.5F, 2, -1, 1, 1, 0, 2, -0.5F, 1, 1.5F, -1.5F, 0.2F};
  Logits logits(2091, -kInfinity);
  for (size_t i = 0; i < candidates.size(); ++i) logits[i * 190] = candidates[i];
  for (const SamplingOptions& options : std::vector<SamplingOptions>{
           {.temperature = 1, .top_p = 1, .seed = 1},
           {.temperature = 0.7F, .seed = 2},
           {.temperature = 2, .top_p = 0.5F, .seed = 3},
           {.temperature = 1, .top_p = 1, .top_k = 5, .seed = 4},
           {.temperature = 1, .top_p = 0.8F, .top_k = 5, .seed = 5},
           {.temperature = 2, .top_p = 1, .min_p = 0.4F, .seed = 6},
           {.temperature = 1, .top_p = 0.8F, .min_p = 0.3F, .seed = 7},
           {.temperature = 1, .top_p = 0, .seed = 8},
       }) {
    SCOPED_TRACE(*options.seed);
    expect_frequencies(reply(logits, options, 10000), probabilities(logits, options));
  }
}

TEST(Sampler, NeighbouringSeedsDrawIndependently) {
  Tokens pairs;
  for (uint64_t seed = 0; seed < 8000; seed += 2) {
    const auto at = [](uint64_t key, int index) {
      return reply(Logits(4), {.temperature = 1, .top_p = 1, .seed = key}, 2)[index];
    };
    pairs.push_back(4 * at(seed, 1) + at(seed + 1, 0));
  }
  expect_frequencies(pairs, std::vector(16, 1.0 / 16));
}

TEST(Sampler, TopPOnAFlatVocabularyKeepsTheLowestIds) {
  const Tokens tokens = reply(Logits(151936), {.temperature = 1, .top_p = 0.25F, .seed = 1}, 200);
  EXPECT_LT(std::ranges::max(tokens), 151936 / 4);
  EXPECT_GT(std::ranges::max(tokens), 151936 / 5);
}

TEST(Sampler, WeightsMatchTheExponential) {
  Logits logits(8000);
  for (size_t i = 0; i < logits.size(); ++i) logits[i] = 3 - static_cast<float>(i) / 200;
  Logits scratch = logits;
  const Candidates candidates(scratch, 3, 0.5F);
  for (Token token = 0; token < std::ssize(logits); ++token) {
    ASSERT_NEAR(candidates.weight(token) / std::exp((logits[token] - 3.0) / 0.5), 1, 2e-5);
  }
}

TEST(Sampler, ADrawDependsOnItsIndexAndNotOnEarlierDraws) {
  const SamplingOptions options{.temperature = 1, .top_p = 0.1F, .seed = 7};
  const Logits flat(5000);
  Sampler sampler(options, Tokens{1, 2, 3});
  Logits scratch{0};
  sampler.sample(scratch);
  scratch = {kNan};
  EXPECT_THROW(sampler.sample(scratch), Error);
  scratch = flat;
  EXPECT_EQ(sampler.sample(scratch), reply(flat, options, 2)[1]);
}

TEST(Sampler, PicksASeedThatReproducesItsReply) {
  const Logits flat(5000);
  Sampler sampler({.temperature = 1}, {});
  Logits scratch = flat;
  EXPECT_EQ(sampler.sample(scratch), reply(flat, {.temperature = 1, .seed = sampler.seed()}, 1)[0]);
  EXPECT_NE(sampler.seed(), Sampler({}, {}).seed());
}

TEST(Sampler, PenaltiesMatchTheirDefinitions) {
  EXPECT_TRUE(rc::check([] {
    // Eighths and powers of two keep the arithmetic exact.
    const auto eighths = [](int most) { return static_cast<float>(pick(-most, most)) / 8; };
    Logits logits(8);
    for (float& logit : logits) logit = eighths(24);
    Tokens history(pick(0, 10));
    for (Token& token : history) token = pick(0, 7);
    const auto prompt_length = std::ssize(history);
    const SamplingOptions options{.repeat = std::ldexp(1.0F, pick(-1, 2)),
                                  .repeat_last = pick(-1, 6),
                                  .frequency = eighths(4),
                                  .presence = eighths(8)};

    for (const Token token : reply(logits, options, 20, history)) {
      Logits penalized = logits;
      const auto window = options.repeat_last < 0
                              ? std::ssize(history)
                              : std::min<ptrdiff_t>(options.repeat_last, std::ssize(history));
      for (const Token seen : std::set(history.end() - window, history.end())) {
        penalized[seen] *= logits[seen] > 0 ? 1 / options.repeat : options.repeat;
      }
      const std::span generated(history.begin() + prompt_length, history.end());
      for (const Token seen : generated) penalized[seen] -= options.frequency;
      for (const Token seen : std::set(generated.begin(), generated.end())) {
        penalized[seen] -= options.presence;
      }
      RC_ASSERT(token == ranking(penalized)[0]);
      history.push_back(token);
    }
  }));
}

TEST(Sampler, PenaltiesComeBeforeTheCuts) {
  EXPECT_THAT(reply({3, 2, 0}, {.temperature = 1, .top_k = 1, .repeat = 2}, 2, {0}),
              ElementsAre(1, 0));
}

TEST(Sampler, SurvivesExtremeValues) {
  EXPECT_THAT(reply({1, 1.001F, 0}, {.temperature = 1e-44F, .top_p = 1}, 9), testing::Each(1));
  EXPECT_THAT(reply({-kInfinity, 1}, {.temperature = 3e38F, .top_p = 1}, 9), testing::Each(1));
  EXPECT_THAT(reply({3e38F, -3e38F, 3.1e38F, -kInfinity}, {.temperature = 1}, 9), testing::Each(2));
  EXPECT_THAT(reply({9, 5}, {.repeat = 1e-40F}, 1, {1}), ElementsAre(1));
  EXPECT_THAT(reply({-kInfinity, -5}, {.repeat = 3e38F}, 1, {0, 1}), ElementsAre(1));
}

TEST(Sampler, RefusesLogitsThatAreNoDistribution) {
  const auto error = [](const Logits& logits) { return error_of([&] { reply(logits, {}, 1); }); };
  for (const int token : {0, 31, 1023, 1024, 1099}) {
    Logits logits(1100);
    logits[token] = kNan;
    EXPECT_THAT(error(logits), HasSubstr(text("token ", token, " is nan")));
    logits[token] = kInfinity;
    EXPECT_THAT(error(logits), HasSubstr(text("token ", token, " is inf")));
  }
  EXPECT_THAT(error({-kInfinity, -kInfinity}), HasSubstr("no token can be chosen"));
  EXPECT_THAT(error({}), HasSubstr("no token can be chosen"));
  EXPECT_THAT(error_of([] { reply({1, 2}, {.repeat = 2}, 1, {2}); }),
              HasSubstr("token 2 is outside"));
}

TEST(Sampler, NamesTheOptionOutOfRange) {
  for (const auto& bad : std::vector<std::pair<SamplingOptions, const char*>>{
           {{.temperature = -1}, "temperature is -1"},
           {{.temperature = kInfinity}, "temperature is inf"},
           {{.top_p = 1.5F}, "top_p is 1.5"},
           {{.top_p = kNan}, "top_p is nan"},
           {{.top_k = -3}, "top_k is -3"},
           {{.min_p = -0.1F}, "min_p is -0.1"},
           {{.repeat = 0}, "repeat penalty is 0"},
           {{.repeat_last = -2}, "repeat_last is -2"},
           {{.frequency = 2.5F}, "frequency penalty is 2.5"},
           {{.presence = -3}, "presence penalty is -3"},
       }) {
    EXPECT_THAT(error_of([&] { return Sampler(bad.first, {}); }), HasSubstr(bad.second));
  }
}

TEST(Sampler, TheTokensThatAreNotRefusedKeepTheirOdds) {
  Sampler sampler({.temperature = 1, .top_p = 1, .seed = 1}, {});
  std::array<int, 3> counts{};
  for (int draw = 0; draw < 4000; ++draw) {
    Logits logits{std::log(1.0F), std::log(6.0F), std::log(3.0F)};
    ++counts.at(sampler.sample(logits, [](Token token) { return token != 1; }));
  }
  EXPECT_EQ(counts[1], 0);
  EXPECT_NEAR(counts[0], 1000, 100);
}

TEST(Sampler, TheFirstChoiceStandsIfAllAreRefused) {
  for (const size_t size : {3, 1000}) {
    Logits logits(size);
    logits[2] = 1;
    EXPECT_EQ(Sampler({}, {}).sample(logits, [](Token) { return false; }), 2);
  }
}

TEST(Sampler, NeedsOnlyItsDecisiveLogits) {
  EXPECT_TRUE(rc::check([] {
    SamplingOptions options{.temperature = *rc::gen::element(0.0F, 1.0F),
                            .top_k = *rc::gen::inRange(0, 5),
                            .seed = *rc::gen::arbitrary<uint64_t>(),
                            .repeat = *rc::gen::element(1.0F, 1.0F, 9.0F),
                            .presence = *rc::gen::element(0.0F, 0.0F, 2.0F)};
    if (*rc::gen::inRange(0, 3) == 0) options.bias[0] = 5;
    Sampler whole(options, {});
    Sampler partial(options, {});
    for (int step = 0; step < 4; ++step) {
      auto logits =
          *rc::gen::container<std::vector<float>>(12, rc::gen::cast<float>(rc::gen::inRange(0, 4)));
      std::vector<float> kept = logits;
      if (const size_t count = partial.decisive_logits()) forbid_all_but_top(kept, count);
      RC_ASSERT(partial.sample(kept) == whole.sample(logits));
    }
  }));
  EXPECT_EQ(Sampler({}, {}).decisive_logits(), 1);
  EXPECT_EQ(Sampler({.temperature = 1, .top_k = 40}, {}).decisive_logits(), 40);
}

}  // namespace
}  // namespace tensai
