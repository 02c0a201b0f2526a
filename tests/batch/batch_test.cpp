// The batch and its cache, against each reply computed alone by `generate`.
#include "host/inference/batch/continuous_batch.hpp"
#include "host/inference/generate/generate.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <array>
#include <cmath>
#include <deque>
#include <future>
#include <random>

#include "host/inference/batch/batcher.hpp"
#include "host/inference/model/footprint.hpp"
#include "tests/runtime/models.hpp"

namespace tensai::test {
namespace {

using Tokens = std::vector<Token>;

Tokens text(size_t count, size_t seed) {
  return random_tokens(count, 256, static_cast<unsigned>(seed));
}

Tokens operator+(Tokens left, const Tokens& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// Each token and its probability, which shows a single changed bit of the logits.
std::vector<std::pair<Token, float>> trace(const Reply& reply) {
  std::vector<std::pair<Token, float>> steps;
  for (const auto& [chosen, top] : reply.logprobs()) steps.emplace_back(chosen.token, chosen.value);
  return steps;
}

struct Request {
  Prompt prompt;
  ReplyOptions options;
  bool hung_up = false;
  size_t tokens_seen = 0;
  std::optional<Generated> result;
};

class Batching : public testing::TestWithParam<std::string> {
 protected:
  static ModelOptions options(size_t state_bytes) {
    return {.reference = fixture(GetParam()),
            .plugin_folders = {TENSAI_PLUGIN_FOLDER},
            .plan = {.precision = Precision::native, .context = 2048},
            .engine = {.threads = 1, .state_bytes = state_bytes, .chunk_rows = 200}};
  }

  // A pool in which one sequence of this length just fits, with its forks' own recurrent state.
  Engine& cramped_engine(size_t tokens, size_t forks = 0) {
    const StateBytes bytes = state_bytes(model.plan());
    return cramped.emplace(options(bytes.per_token * tokens + (3 + forks) * bytes.bounded), Log())
        .engine();
  }

  Request& add(ContinuousBatch& batch, const Tokens& prompt, size_t length,
               const std::vector<size_t>& boundaries = {}) {
    Request& request = requests.emplace_back(
        Request{{.tokens = prompt, .raw = true},
                {.sampling = {.temperature = 1, .seed = requests.size()}, .max_tokens = length}});
    request.options.top_logprobs = 0;
    for (const Token end : tokenizer.end_tokens()) request.options.sampling.bias[end] = -100;
    batch.add({.prompt = prompt,
               .boundaries = boundaries,
               .sharing = {owner, boundaries},
               .reply = Reply(tokenizer, request.prompt, request.options, model.plan().context),
               .wants_stop = [&] { return request.hung_up; },
               .on_token = [&](const Reply&, const ReplyText&) { ++request.tokens_seen; },
               .on_done = [&](Generated done) { request.result.emplace(std::move(done)); },
               .on_error = [](std::string_view message) { ADD_FAILURE() << message; }});
    return request;
  }

  static void finish(ContinuousBatch& batch) {
    while (!batch.idle()) batch.step();
  }

  size_t cached_for(ContinuousBatch& batch, const Tokens& prompt,
                    const std::vector<size_t>& boundaries = {}) {
    const Request& request = add(batch, prompt, 5, boundaries);
    finish(batch);
    return request.result->cached_tokens;
  }

  bool all_as_alone() {
    return std::ranges::all_of(requests, [&](const Request& request) {
      if (request.hung_up || !request.result) return request.result.has_value();
      const Generated alone = generate(model, tokenizer, request.prompt, request.options, {});
      return trace(alone.reply) == trace(request.result->reply);
    });
  }

  OpenedModel model{options(0), {}};
  std::optional<OpenedModel> cramped;
  Tokenizer tokenizer = Tokenizer::load(model.checkpoint());
  std::deque<Request> requests;
  std::string owner;  // of the requests to come
};

TEST_P(Batching, AnyTrafficGivesEachTheReplyItGetsAlone) {
  Engine& engine = cramped_engine(320);
  // A case costs too much for RapidCheck's hundred.
  std::mt19937 random(1);
  const auto pick = [&](size_t end) -> size_t { return random() % end; };
  for (int round = 0; round < 12; ++round) {
    requests.clear();
    ContinuousBatch batch(engine, {.parallel = 1 + pick(5), .prefixes = pick(4)});
    for (int arrival = 0; arrival < 8; ++arrival) {
      const Tokens prompt = text(pick(140), pick(2)) + text(1 + pick(70), pick(100));
      owner = pick(4) == 0 ? "other" : "";
      add(batch, prompt, 1 + pick(30), {pick(prompt.size())});
      for (size_t steps = pick(12); steps > 0; --steps) batch.step();
      if (pick(6) == 0) requests[pick(requests.size())].hung_up = true;
    }
    finish(batch);
    ASSERT_TRUE(all_as_alone()) << "round " << round;
  }
  EXPECT_EQ(engine.pages().used_bytes(), 0);
}

TEST_P(Batching, RepliesShareSteps) {
  ContinuousBatch batch(model.engine(), {});
  for (size_t seed = 0; seed < 9; ++seed) add(batch, text(20, seed), 30);
  finish(batch);
  EXPECT_EQ(batch.stats().steps, 30);
  EXPECT_TRUE(all_as_alone());
}

TEST_P(Batching, ALongPromptHoldsUpNeitherAReplyNorAShortPrompt) {
  ContinuousBatch batch(model.engine(), {});
  const Request& replying = add(batch, text(5, 1), 50);
  batch.step();
  const Request& lengthy = add(batch, text(1000, 2), 1);
  const Request& brief = add(batch, text(30, 3), 50);
  for (size_t step = 1; step <= 5; ++step) {
    batch.step();
    EXPECT_EQ(replying.tokens_seen, step + 1);
    EXPECT_EQ(brief.tokens_seen, step);
    EXPECT_EQ(lengthy.tokens_seen, 0);
  }
}

TEST_P(Batching, APromptOfSeveralChunksDoesNotWaitForALongerOne) {
  ContinuousBatch batch(model.engine(), {});
  const Request& lengthy = add(batch, text(1800, 1), 1);
  batch.step();
  const Request& medium = add(batch, text(350, 2), 1);
  for (int step = 0; step < 4; ++step) batch.step();
  EXPECT_EQ(medium.tokens_seen, 1);
  EXPECT_EQ(lengthy.tokens_seen, 0);
  EXPECT_GE(batch.stats().computed_tokens, 350 + 200 + 4 * 100);
  finish(batch);
  EXPECT_TRUE(all_as_alone());
}

TEST_P(Batching, AFullPoolEvictsThenPausesTheNewest) {
  ContinuousBatch batch(cramped_engine(256), {});
  ASSERT_EQ(job_context(cramped->engine()), 256);
  cached_for(batch, text(100, 9));
  std::array<const Request*, 4> four{};
  for (size_t seed = 0; seed < 4; ++seed) four[seed] = &add(batch, text(50, seed), 206, {9, 40});
  while (!four.front()->result) batch.step();
  EXPECT_LT(four.back()->tokens_seen, 206);
  finish(batch);
  EXPECT_GT(batch.stats().evictions, 0);
  EXPECT_GT(batch.stats().pauses, 0);
  EXPECT_TRUE(all_as_alone());
}

TEST_P(Batching, AHangUpFreesTheWorkAtOnceAndKeepsWhatWasComputed) {
  ContinuousBatch batch(model.engine(), {.parallel = 1});
  Request& reading = add(batch, text(900, 1), 5);
  Request& waiting = add(batch, text(900, 2), 5);
  batch.step();
  reading.hung_up = waiting.hung_up = true;
  batch.step();
  EXPECT_TRUE(batch.idle());
  // The first of five even chunks.
  EXPECT_EQ(batch.stats().computed_tokens, 180);
  EXPECT_EQ(cached_for(batch, text(900, 1)), 180);
}

TEST_P(Batching, ManyConversationsGoOnFromTheirBoundaries) {
  ContinuousBatch batch(model.engine(), {});
  const auto opening = [](size_t chat) { return Tokens{Token(chat)} + text(299, chat); };
  for (size_t chat = 0; chat < 3; ++chat) cached_for(batch, opening(chat) + Tokens(150, 1), {300});
  for (size_t chat = 0; chat < 3; ++chat) {
    EXPECT_EQ(cached_for(batch, opening(chat) + Tokens(20, 2)), 300);
  }
  EXPECT_TRUE(all_as_alone());
}

TEST_P(Batching, AStartThatTwoPromptsShareIsKeptForTheThird) {
  ContinuousBatch batch(model.engine(), {});
  cached_for(batch, text(300, 1) + Tokens(150, 1));
  cached_for(batch, text(300, 1) + Tokens(150, 2));
  EXPECT_EQ(cached_for(batch, text(300, 1) + Tokens(150, 3)), 4 * TENSAI_PAGE_TOKENS);
}

TEST_P(Batching, APromptThatComesSeveralTimesAtOnceIsComputedOnce) {
  ContinuousBatch batch(model.engine(), {});
  for (int choice = 0; choice < 4; ++choice) add(batch, text(500, 1), 3, {499});
  finish(batch);
  EXPECT_EQ(batch.stats().cached_tokens, 3 * 499);
  EXPECT_TRUE(all_as_alone());
}

TEST_P(Batching, OwnersShareNeitherKeptNorRunningPrompts) {
  ContinuousBatch batch(model.engine(), {});
  for (const char* name : {"", "a", "b"}) {
    owner = name;
    add(batch, text(300, 1), 5, {299});
  }
  finish(batch);
  EXPECT_EQ(batch.stats().cached_tokens, 0);
  owner = "c";
  EXPECT_EQ(cached_for(batch, text(300, 1)), 0);
  owner = "a";
  EXPECT_EQ(cached_for(batch, text(300, 1)), 299);
}

TEST_P(Batching, AGuessLearnsNothingFromItsFirstRightTokens) {
  const Tokens opening = text(70, 1);
  const Tokens secret(20, 7);
  for (size_t right = 0; right < secret.size(); right += 3) {
    ContinuousBatch batch(model.engine(), {});
    cached_for(batch, opening + secret, {opening.size()});
    EXPECT_EQ(cached_for(batch, opening + Tokens(right, 7) + Tokens(9, 8)), opening.size());
  }
}

TEST(SharedTexts, AMatchEndsAtTheLastEdgeOrPageThatItReaches) {
  EXPECT_TRUE(rc::check([] {
    const auto position = rc::gen::resize(100, rc::gen::inRange<size_t>(0, 300));
    const Sharing sharing{"", *rc::gen::container<std::vector<size_t>>(3, position)};
    const Tokens kept = text(300, 1);
    const size_t common = *position;
    Tokens prompt = kept;
    ++prompt[common];
    size_t expected = common;
    while (expected % TENSAI_PAGE_TOKENS != 0 && std::ranges::count(sharing.edges, expected) == 0) {
      --expected;
    }
    // A prompt's own edges are the guesser's choice, and so must not count.
    const Sharing guessing{"", {common}};
    const SharedText stored{kept, sharing};
    RC_ASSERT(stored.reusable_by({prompt, guessing}) == expected);
  }));
}

TEST_P(Batching, TheCacheDropsWhatWasUsedLongestAgo) {
  ContinuousBatch batch(model.engine(), {.prefixes = 2});
  for (const Token token : {1, 2, 1, 3}) cached_for(batch, Tokens(10, token), {9});
  EXPECT_EQ(cached_for(batch, Tokens(10, 1)), 9);
  EXPECT_EQ(cached_for(batch, Tokens(10, 2)), 0);
}

TEST_P(Batching, AJobHasLeftItsPlaceByTheTimeItIsTold) {
  std::promise<bool> next_accepted;
  Batcher batcher(model.engine(), {.parallel = 1}, 0);
  const auto submit = [&](std::function<void(Generated)> on_done) {
    const Prompt prompt{.tokens = text(5, 1), .raw = true};
    std::vector<Job> jobs;
    jobs.push_back({.prompt = prompt.tokens,
                    .reply = Reply(tokenizer, prompt, {.max_tokens = 2}, model.plan().context),
                    .on_done = std::move(on_done)});
    return batcher.submit(std::move(jobs), [] {});
  };
  ASSERT_TRUE(
      submit([&](const Generated&) { next_accepted.set_value(submit([](const Generated&) {})); }));
  EXPECT_TRUE(next_accepted.get_future().get());
}

double score_alone(Engine& engine, const Tokens& prompt, const Tokens& option) {
  const std::vector<float> logits = all_logits(engine, prompt + option);
  const size_t width = logits.size() / (prompt.size() + option.size());
  double score = 0;
  for (size_t index = 0; index < option.size(); ++index) {
    const auto row = std::span(logits).subspan((prompt.size() - 1 + index) * width, width);
    double total = 0;
    for (const double logit : row) total += std::exp(logit);
    score += row[option[index]] - std::log(total);
  }
  return score;
}

TEST_P(Batching, OptionsScoreAsAloneInAnyCompanyAndLittleMemory) {
  Engine& engine = cramped_engine(384, 1);
  std::mt19937 random(2);
  const auto pick = [&](size_t end) -> size_t { return random() % end; };
  for (int round = 0; round < 8; ++round) {
    requests.clear();
    ContinuousBatch batch(engine, {});
    const Tokens state = text(pick(2) * pick(100), 1);
    Scoring scoring;
    std::vector<std::vector<double>> expected(1 + pick(6));
    for (std::vector<double>& scores : expected) {
      const Tokens prompt = state + text(1 + pick(130), pick(3));
      const std::vector options{text(1, 4), text(1, 5), text(1 + pick(9), 4),
                                text(1 + pick(80), 6)};
      scoring.add(prompt, options);
      for (const Tokens& option : options)
        scores.push_back(score_alone(model.engine(), prompt, option));
    }
    std::vector<std::vector<double>> found;
    add(batch, state + text(100, 7), 60);
    batch.add({.prompt = {scoring.shared().begin(), scoring.shared().end()},
               .scoring = std::move(scoring),
               .on_scored = [&](const Scoring& done) { found = done.scores(); },
               .on_error = [](std::string_view message) { ADD_FAILURE() << message; }});
    add(batch, text(150, 8), 20);
    finish(batch);
    ASSERT_EQ(found.size(), expected.size());
    for (size_t index = 0; index < found.size(); ++index) {
      EXPECT_THAT(found[index], testing::Pointwise(testing::DoubleNear(1e-3), expected[index]));
    }
    ASSERT_TRUE(all_as_alone()) << "round " << round;
  }
  EXPECT_EQ(engine.pages().used_bytes(), 0);
}

TEST_P(Batching, ForksShareAStepAndAreFreedByAHangUp) {
  for (const bool hangs_up : {false, true}) {
    ContinuousBatch batch(model.engine(), {.prefixes = 0});
    Scoring scoring;
    for (Token first = 0; first < 30; ++first) {
      scoring.add(text(150, 1) + Tokens(9, first), std::vector{Tokens{1}, Tokens{2}});
    }
    bool scored = false;
    batch.add({.prompt = text(150, 1),
               .scoring = std::move(scoring),
               .wants_stop = [&] { return hangs_up && batch.stats().steps == 2; },
               .on_scored = [&](const Scoring&) { scored = true; }});
    finish(batch);
    EXPECT_EQ(scored, !hangs_up);
    EXPECT_EQ(batch.stats().computed_tokens, 150 + (hangs_up ? 15 : 30) * 9);
    EXPECT_EQ(batch.stats().steps, hangs_up ? 2 : 3);
    EXPECT_EQ(batch.stats().state_bytes, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(State, Batching, testing::Values("qwen2", "gemma4", "qwen3_5"), test_name);

TEST(StopStrings, EndATextWhereTheFirstIsCompleteHoweverItIsCut) {
  const auto word = rc::gen::container<std::string>(rc::gen::element('a', 'b', 'c'));
  const auto stop = rc::gen::resize(5, rc::gen::nonEmpty(word));
  EXPECT_TRUE(rc::check([&] {
    const std::vector<std::string> stops{*stop + "a", *stop + "b"};
    const std::string whole = *rc::gen::resize(20, word);
    std::string expected = whole;
    for (size_t end = whole.size(); end > 0; --end) {
      for (const std::string& each : stops) {
        if (whole.substr(0, end).ends_with(each)) expected = whole.substr(0, end - each.size());
      }
    }
    StopStrings filter(stops);
    std::string passed;
    for (size_t at = 0, size = 0; at < whole.size() && filter.found().empty(); at += size) {
      size = *rc::gen::element<size_t>(1, 2, 5);
      passed += filter.push(whole.substr(at, size));
    }
    RC_ASSERT(passed + filter.finish() == expected);
  }));
}

}  // namespace
}  // namespace tensai::test
