// Replies with speculation against the same replies without, and the parts that choose drafts.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "host/inference/batch/continuous_batch.hpp"
#include "host/inference/generate/generate.hpp"
#include "host/inference/model/footprint.hpp"
#include "tests/runtime/models.hpp"

namespace tensai::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using Tokens = std::vector<Token>;

SuffixMatch plain_search(const Tokens& text) {
  SuffixMatch best;
  for (size_t end = 1; end < text.size(); ++end) {
    size_t length = 0;
    while (length < end && text[end - 1 - length] == text[text.size() - 1 - length]) ++length;
    if (length != 0 && length >= best.length) best = {length, end};
  }
  return best;
}

TEST(SuffixIndex, FindsWhatAPlainSearchFinds) {
  EXPECT_TRUE(rc::check([] {
    SuffixIndex index;
    for (const Token token : *rc::gen::container<Tokens>(rc::gen::element(0, 0, 0, 1, 1, 70000))) {
      index.push(token);
      const Tokens& text = index.tokens();
      const auto [length, end] = index.match();
      const SuffixMatch best = plain_search(text);
      RC_ASSERT(length >= std::min(best.length, SuffixIndex::kSearched));
      RC_ASSERT(std::ranges::equal(std::span(text).first(end).last(length),
                                   std::span(text).last(length)));
      RC_ASSERT(best.length > SuffixIndex::kSearched || end == best.end);
    }
  }));
}

TEST(Lookup, DraftsPastTheEndOfARepeat) {
  Lookup lookup;
  lookup.follow(Tokens{9, 1, 2, 3, 1}, 2);
  EXPECT_THAT(lookup.draft(5), ElementsAre(3, 1, 2, 3, 1));
}

TEST(Lookup, LearnsFromTheReplyAndNotFromThePrompt) {
  Tokens text;  // Each 0 is followed by something new.
  for (Token token = 1; token < 40; ++token) text.insert(text.end(), {0, token});
  Lookup in_prompt;
  in_prompt.follow(text, 0);
  Lookup in_reply;
  in_reply.follow({}, 0);
  in_reply.follow(text, 0);
  EXPECT_GT(in_prompt.chances(1).at(0), 0.2);
  EXPECT_LT(in_reply.chances(1).at(0), 0.05);
}

TEST(StepCosts, InterpolateIgnoreOneSlowStepAndForget) {
  StepCosts costs;
  costs.record(1, 10);
  EXPECT_TRUE(costs.from(1).empty());
  costs.record(1, 10);
  costs.record(2, 500);
  for (const double seconds : {900, 16, 16}) costs.record(4, seconds);
  std::vector<double> estimates = costs.from(1);
  EXPECT_EQ(estimates.size(), kMostRows);
  estimates.resize(4);
  EXPECT_THAT(estimates, ElementsAre(10, DoubleEq(12), DoubleEq(14), DoubleEq(16)));
  for (int step = 0; step < 300; ++step) costs.record(1, 10);
  EXPECT_TRUE(costs.from(4).empty());
}

TEST(Lengths, WeighChancesAgainstCosts) {
  const auto lengths = [](const std::vector<Offer>& offers, const std::vector<double>& costs) {
    return choose_lengths(offers, costs).lengths;
  };
  const std::vector likely(4, 0.9);
  EXPECT_THAT(lengths({{likely}}, {1, 1, 1, 2, 2}), ElementsAre(2));
  EXPECT_THAT(lengths({{likely}}, {1, 2, 3, 4, 5}), ElementsAre(0));
  EXPECT_THAT(lengths({{likely, 1}}, {1, 1, 1, 1, 1}), ElementsAre(0));
  EXPECT_THAT(lengths({{{0.75, 0.5}}, {likely}}, {1, 1, 1, 1}), ElementsAre(1, 2));
}

// By this clock every step takes the same time, whatever its rows.
Clock steps_of(double seconds) {
  return [seconds, now = 0.0]() mutable { return now += seconds; };
}

// Each token and its probability, which shows a single changed bit of the logits.
auto outcome(const Reply& reply) {
  std::vector<std::pair<Token, float>> steps;
  for (const auto& [chosen, top] : reply.logprobs()) steps.emplace_back(chosen.token, chosen.value);
  return std::tuple(steps, reply.text().answer, reply.finish());
}

class Speculation : public testing::TestWithParam<std::string> {
 protected:
  static constexpr size_t kContext = 256;

  static ModelOptions options(const std::string& name, size_t state_bytes = 0) {
    return {.reference = fixture(name),
            .plugin_folders = {TENSAI_PLUGIN_FOLDER},
            .plan = {.precision = Precision::native, .context = kContext},
            .engine = {.threads = 1, .state_bytes = state_bytes, .chunk_rows = 16},
            .most_drafts = 0};
  }

  void favor(std::string_view letters, SamplingOptions& sampling) const {
    for (const char letter : letters)
      sampling.bias[tokenizer.encode_plain({&letter, 1}).at(0)] = 100;
  }

  // The fixtures' weights are random, so a bias toward three letters makes their replies repeat.
  ReplyOptions repetitive(SamplingOptions sampling, size_t max_tokens = SIZE_MAX) const {
    favor("abc", sampling);
    return {.sampling = sampling, .max_tokens = max_tokens, .top_logprobs = 0};
  }

  void speculate(size_t most, Engine* draft = nullptr) {
    batch_of_one.emplace(
        model.engine(),
        BatchOptions{.prefixes = 0, .speculation = {most, draft, steps_of(1), steps_of(0.01)}});
  }

  Generated alone(const ReplyOptions& reply) {
    return generate(plain, tokenizer, prompt, reply, {});
  }

  DraftCounts expect_unchanged(const ReplyOptions& reply, Finish finish) {
    const size_t computed_before = batch_of_one->stats().computed_tokens;
    const Generated got =
        generate(*batch_of_one, prompt, Reply(tokenizer, prompt, reply, kContext), {}, {});
    EXPECT_EQ(outcome(got.reply), outcome(alone(reply).reply));
    EXPECT_EQ(got.reply.finish(), finish);
    const size_t unread = finish == Finish::end_token ? 0 : 1;
    const size_t kept = batch_of_one->stats().computed_tokens - computed_before -
                        (got.drafts.drafted - got.drafts.accepted);
    EXPECT_EQ(kept + unread, prompt.tokens.size() + got.reply.tokens().size());
    return got.drafts;
  }

  static void expect_both_outcomes(const DraftCounts& counts) {
    EXPECT_GT(counts.accepted, 0);
    EXPECT_GT(counts.drafted, counts.accepted);
  }

  BatchStats run_batch(Engine& engine, size_t jobs, size_t most_drafts, size_t length) {
    ContinuousBatch batch(
        engine,
        {.parallel = jobs, .speculation = {.most_drafts = most_drafts, .clock = steps_of(1)}});
    for (size_t seed = 0; seed < jobs; ++seed) {
      const ReplyOptions reply = repetitive({.temperature = 1, .seed = seed}, length);
      batch.add({.prompt = prompt.tokens,
                 .reply = Reply(tokenizer, prompt, reply, kContext),
                 .on_done =
                     [this, reply](const Generated& done) {
                       EXPECT_EQ(outcome(done.reply), outcome(alone(reply).reply));
                     },
                 .on_error = [](std::string_view message) { ADD_FAILURE() << message; }});
    }
    while (!batch.idle()) batch.step();
    return batch.stats();
  }

  OpenedModel plain{options(GetParam()), {}};
  OpenedModel model{options(GetParam()), {}};
  Tokenizer tokenizer = Tokenizer::load(model.checkpoint());
  Prompt prompt{.tokens = random_tokens(40, 256, 1), .raw = true};
  std::optional<ContinuousBatch> batch_of_one;
};

TEST_P(Speculation, ChangesNoTokenUpToAFullContext) {
  speculate(kMostRows);
  EXPECT_GT(expect_unchanged(repetitive({}), Finish::full_context).accepted, 0);
  for (const SamplingOptions& sampling : std::vector<SamplingOptions>{
           {.temperature = 1, .seed = 1},
           {.repeat = 1.3F, .repeat_last = 2, .frequency = 0.2F, .presence = 0.5F},
           {.temperature = 2, .top_k = 2, .seed = 2, .repeat = 1.2F, .frequency = 0.1F}}) {
    expect_both_outcomes(expect_unchanged(repetitive(sampling), Finish::full_context));
  }
}

TEST_P(Speculation, EndsAtAnyLimitAndAtAStopString) {
  speculate(kMostRows);
  const std::string whole = alone(repetitive({})).reply.text().answer;
  DraftCounts counts;
  for (size_t length = 20; length < 40; length += 3) {
    counts += expect_unchanged(repetitive({}, length), Finish::max_tokens);
    ReplyOptions stopping = repetitive({});
    stopping.stop = {whole.substr(5, length)};
    counts += expect_unchanged(stopping, Finish::stop_string);
  }
  expect_both_outcomes(counts);
}

TEST_P(Speculation, KeepsToASchema) {
  speculate(kMostRows);
  ReplyOptions reply = repetitive({.temperature = 1, .seed = 1});
  favor("[\",]", reply.sampling);
  for (const Token end : tokenizer.end_tokens()) reply.sampling.bias[end] = 100;
  reply.constraint = {Grammar::from_schema(R"({"type": "array", "minItems": 6, "maxItems": 6,
                                               "items": {"enum": ["abcab", "acbba"]}})"),
                      make_token_trie(tokenizer)};
  expect_both_outcomes(expect_unchanged(reply, Finish::end_token));
}

TEST_P(Speculation, TheCapHolds) {
  speculate(1);
  const DraftCounts counts = expect_unchanged(repetitive({}, 100), Finish::max_tokens);
  EXPECT_GT(counts.accepted, 0);
  EXPECT_LE(counts.drafted, 99 - counts.accepted);
}

TEST_P(Speculation, ADraftModelChangesNoToken) {
  // The same weights are always right about a greedy reply, and often wrong about a sampled one.
  OpenedModel draft(options(GetParam()), {});
  ReplyOptions reply{.max_tokens = 60, .top_logprobs = 0};
  for (const Token end : tokenizer.end_tokens()) reply.sampling.bias[end] = -100;
  speculate(kMostRows, &draft.engine());
  EXPECT_GT(expect_unchanged(reply, Finish::max_tokens).accepted, 40);
  reply.sampling.temperature = 0.5F;
  reply.sampling.seed = 1;
  expect_both_outcomes(expect_unchanged(reply, Finish::max_tokens));

  OpenedModel without_room(options(GetParam(), 1), {});
  speculate(kMostRows, &without_room.engine());
  expect_unchanged(reply, Finish::max_tokens);
  speculate(0);
}

TEST_P(Speculation, ABatchDraftsUntilItsRowsAreMany) {
  const BatchStats few = run_batch(model.engine(), 3, kMostRows, 60);
  expect_both_outcomes(few.drafts);
  EXPECT_LT(few.steps, run_batch(model.engine(), 3, 0, 60).steps);
  prompt.tokens.resize(1);
  EXPECT_EQ(run_batch(model.engine(), kMostRows, kMostRows, 12).drafts.drafted, 0);
}

TEST_P(Speculation, DraftsGiveWayInAPoolThatJustFitsTheReply) {
  const StateBytes bytes = state_bytes(model.plan());
  DraftCounts counts;
  // Three copies of the bounded state are the least that the batch needs.
  for (const size_t copies : {3, 5}) {
    OpenedModel cramped(options(GetParam(), bytes.per_token * kContext + copies * bytes.bounded),
                        {});
    const BatchStats stats = run_batch(cramped.engine(), 1, kMostRows, SIZE_MAX);
    EXPECT_EQ(stats.pauses, 0);
    counts += stats.drafts;
  }
  expect_both_outcomes(counts);
}

INSTANTIATE_TEST_SUITE_P(State, Speculation, testing::Values("qwen2", "gemma3", "qwen3_5"),
                         test_name);

}  // namespace
}  // namespace tensai::test
