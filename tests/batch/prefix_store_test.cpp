// Prefixes on disk, against the same prompts computed without any. Each run opens the model anew.
#include <gmock/gmock.h>

#include <future>
#include <random>

#include "host/inference/batch/preamble.hpp"
#include "host/inference/model/footprint.hpp"
#include "tests/batch/greedy_jobs.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {
namespace {

namespace fs = std::filesystem;
using Tokens = std::vector<Token>;

constexpr size_t kPreamble = 660;
constexpr size_t kStored = 640;  // its whole pages

Tokens changed_from(Tokens tokens, size_t first) {
  for (Token& token : std::span(tokens).subspan(first)) token = (token + 1) % 256;
  return tokens;
}

class Stored : public testing::TestWithParam<std::string> {
 protected:
  GreedyResult run(const Tokens& tokens, const Sharing& sharing,
                   const PrefixStoreOptions& to) const {
    OpenedModel model(options, {});
    const Tokenizer tokenizer = Tokenizer::load(model.checkpoint());
    GreedyResult outcome;
    ContinuousBatch(model.engine(), {.store = to})
        .run_alone(greedy_job(tokenizer, tokens, sharing, outcome));
    EXPECT_EQ(model.engine().pages().used_bytes(), 0);
    return outcome;
  }

  // How many tokens came from the disk. The logits must be those that are computed without it.
  size_t restored(const Tokens& tokens, const Sharing& sharing = {.preamble = kPreamble}) const {
    const GreedyResult outcome = run(tokens, sharing, store);
    EXPECT_TRUE(same_bits(outcome.logits, run(tokens, sharing, {}).logits));
    return outcome.cached.value();
  }

  std::map<fs::path, std::string> files() const {
    std::map<fs::path, std::string> all;
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(store.folder, absent))
      all[file.filename()] = read_file(file);
    return all;
  }

  size_t bytes() const {
    size_t sum = 0;
    for (const auto& [name, content] : files()) sum += content.size();
    return sum;
  }

  bool forgets() const { return state_bytes(OpenedModel(options, {}).plan()).bounded != 0; }

  TempDir home;
  ModelOptions options = fixture_options(GetParam());
  PrefixStoreOptions store{.folder = home / "prefixes"};
  Tokens prompt = random_tokens(800, 256, 1);
};

TEST_P(Stored, APreambleOutlivesItsModel) {
  EXPECT_EQ(restored(prompt), 0);
  EXPECT_EQ(restored(prompt), kStored);
  options.engine.threads = 2;
  EXPECT_EQ(restored(changed_from(prompt, kPreamble)), kStored);
  EXPECT_EQ(fs::status(store.folder).permissions(), fs::perms::owner_all);
  for (const auto& entry : fs::directory_iterator(store.folder))
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_P(Stored, NothingOfAConversationIsWrittenUnlessAskedFor) {
  run(prompt, {}, store);
  run(prompt, {.preamble = kLeastStoredTokens - 1}, store);
  EXPECT_FALSE(fs::exists(store.folder));
  run(prompt, {.preamble = kPreamble}, store);
  const auto of_first = files();
  store.folder = home / "second";
  run(changed_from(prompt, kPreamble), {.preamble = kPreamble}, store);
  EXPECT_TRUE(files() == of_first);

  store.keeps_conversations = true;
  EXPECT_EQ(restored(prompt), kStored);
  prompt.append_range(random_tokens(100, 256, 2));
  EXPECT_EQ(restored(prompt), 768);
}

TEST_P(Stored, APreambleWithAnotherEndReusesTheStart) {
  run(prompt, {.preamble = kPreamble}, store);
  EXPECT_EQ(restored(changed_from(prompt, 600)), forgets() ? kStored - 256 : 576);
  // The second has shown where they part.
  EXPECT_EQ(restored(changed_from(changed_from(prompt, 600), 590)), 576);
}

TEST_P(Stored, AJobEndsOnlyOnceItsPreambleIsOnDiskAndHoldsUpNoOther) {
  OpenedModel model(options, {});
  const Tokenizer tokenizer = Tokenizer::load(model.checkpoint());
  std::promise<void> disk;
  store.detail = [slow = disk.get_future().share()](std::string_view) { slow.wait(); };
  ContinuousBatch batch(model.engine(), {.store = store});
  GreedyResult writing;
  GreedyResult other;
  std::vector<size_t> progress;
  Job job = greedy_job(tokenizer, prompt, {.preamble = kPreamble}, writing);
  job.on_read = [&](size_t read, size_t total) { progress.push_back(total - read); };
  batch.add(std::move(job));
  while (writing.logits.empty()) batch.step();
  batch.add(greedy_job(tokenizer, random_tokens(1500, 256, 2), {}, other));
  while (other.logits.empty()) batch.step();
  EXPECT_EQ(batch.stats().running, 1);
  EXPECT_FALSE(writing.cached);
  disk.set_value();
  while (!batch.idle()) batch.step();
  EXPECT_TRUE(writing.cached);
  store.detail = {};
  EXPECT_EQ(restored(prompt), kStored);

  EXPECT_GT(progress.size(), 3);
  EXPECT_EQ(std::ranges::adjacent_find(progress, std::less_equal()), progress.end());
  EXPECT_EQ(progress.back(), 0);
}

TEST_P(Stored, DamageCostsOnlyTime) {
  run(prompt, {.preamble = kPreamble}, store);
  const auto whole = files();
  std::mt19937 random(1);
  size_t noticed = 0;
  for (const auto& [name, content] : whole) {
    std::string damaged = content;
    switch (random() % 4) {
      case 0:
        damaged.resize(random() % content.size());
        break;
      case 1:
        damaged = (name == whole.begin()->first ? *whole.rbegin() : *whole.begin()).second;
        break;
      default:
        damaged[random() % content.size()] ^= 0x40;
    }
    write_file(store.folder / name, damaged);
    noticed += restored(prompt) < kStored ? 1 : 0;
    // Only the earlier of two stops is not read.
    if (files() != whole) {
      EXPECT_TRUE(name.string().contains("-stop"));
      write_file(store.folder / name, content);
    }
  }
  EXPECT_EQ(noticed, whole.size() - (forgets() ? 1 : 0));
}

TEST_P(Stored, WorksInAPoolThatHoldsOneSequence) {
  const StateBytes needed = state_bytes(OpenedModel(options, {}).plan());
  options.engine.state_bytes = needed.per_token * 832 + 3 * needed.bounded;
  OpenedModel model(options, {});
  const Tokenizer tokenizer = Tokenizer::load(model.checkpoint());
  ContinuousBatch batch(model.engine(), {.store = store});
  const Tokens other = changed_from(prompt, 0);
  std::array<GreedyResult, 3> outcomes;
  batch.run_alone(greedy_job(tokenizer, prompt, {.preamble = kPreamble}, outcomes[0]));
  batch.run_alone(greedy_job(tokenizer, other, {.preamble = kPreamble}, outcomes[1]));
  batch.run_alone(greedy_job(tokenizer, prompt, {.preamble = kPreamble}, outcomes[2]));
  EXPECT_EQ(batch.stats().restored_tokens, kStored);
  EXPECT_TRUE(same_bits(outcomes[2].logits, outcomes[0].logits));
}

// Plain, with a window on some layers and on all, and recurrent.
INSTANTIATE_TEST_SUITE_P(State, Stored, testing::Values("llama", "gemma4", "mistral", "qwen3_5"),
                         test_name);

class StoredPlain : public Stored {};

TEST_P(StoredPlain, IsNotSharedBetweenOwnersAdaptersOrModels) {
  fs::copy(options.reference, home / "model");
  options.reference = home / "model";
  EXPECT_EQ(restored(prompt, {.owner = "secret key", .preamble = kPreamble}), 0);
  for (const auto& [name, content] : files()) EXPECT_FALSE(content.contains("secret key"));
  EXPECT_EQ(restored(prompt), 0);
  options.plan.precision = Precision::q4;
  EXPECT_EQ(restored(prompt), 0);
  std::string config = read_file(home / "model/config.json");
  write_file(home / "model/config.json", config.insert(config.find("\"rope_theta\": ") + 14, "1"));
  EXPECT_EQ(restored(prompt), 0);
  std::string weights = read_file(home / "model/model.safetensors");
  weights[weights.size() / 2] ^= 1;
  write_file(home / "model/model.safetensors", weights);
  EXPECT_EQ(restored(prompt), 0);

  options.adapters = {{source_path("fixtures/adapters/llama")}};
  EXPECT_EQ(restored(prompt, {.adapter = 1, .preamble = kPreamble}), 0);
  EXPECT_EQ(restored(prompt, {.adapter = kNoAdapter, .preamble = kPreamble}), 0);
  EXPECT_EQ(restored(prompt), kStored);
  options.adapters[0].scale = 0.5;
  EXPECT_EQ(restored(prompt), 0);
}

TEST_P(StoredPlain, WhatWasUsedLongestAgoLeavesFirstFromItsEnd) {
  const Tokens second = changed_from(prompt, 0);
  const Tokens third = changed_from(second, 0);
  restored(prompt);
  store.most_bytes = bytes() * 5 / 2;
  restored(second);
  restored(prompt);
  restored(third);
  EXPECT_LE(bytes(), store.most_bytes);
  EXPECT_EQ(restored(prompt), kStored);
  EXPECT_EQ(restored(third), kStored);
  EXPECT_EQ(restored(second), kStored / 2);

  store = {.folder = home / "small", .most_bytes = store.most_bytes / 5};
  restored(prompt);
  EXPECT_LE(bytes(), store.most_bytes);
  EXPECT_EQ(restored(prompt), kStored / 2);
}

TEST_P(StoredPlain, SeveralWritersShareAFolder) {
  restored(prompt);
  store.most_bytes = bytes() * 3 / 2;
  std::vector<std::jthread> writers;
  writers.reserve(4);
  for (size_t index = 0; index < 4; ++index) {
    writers.emplace_back([&, index] {
      for (size_t round = 0; round < 3; ++round)
        restored(changed_from(prompt, 300 * ((index + round) % 3)));
    });
  }
  writers.clear();
  EXPECT_LE(bytes(), store.most_bytes);
}

TEST_P(StoredPlain, AFolderThatCannotBeMadeIsNoError) {
  write_file(store.folder, "a file");
  EXPECT_EQ(restored(prompt), 0);
  EXPECT_EQ(read_file(store.folder), "a file");
}

INSTANTIATE_TEST_SUITE_P(State, StoredPlain, testing::Values("llama"), test_name);

TEST(Preamble, EndsWhereTheConversationStartsWhereverATemplatePutsIt) {
  const Checkpoint checkpoint = Checkpoint::open(fixture("llama"));
  const Tokenizer tokenizer = Tokenizer::load(checkpoint);
  const std::string rules(600, 'z');
  const auto preamble = [&](const char* source, const std::vector<ChatMessage>& messages) {
    const ChatFormat format({"test", {source}}, &tokenizer);
    const ChatRequest request(messages, {}, {.tools = {{"find"}}});
    const Prompt prompt = format.prompt(request, tokenizer);
    std::string start;
    for (const Token token :
         std::span(prompt.tokens).first(preamble_tokens(request, prompt, format, tokenizer))) {
      start += tokenizer.piece(token);
    }
    return start;
  };
  const char* tools_first =
      "{{ tools[0].function.name }}{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor "
      "%}";
  for (const char* question : {"A", "1", "A secret"}) {
    EXPECT_EQ(preamble(tools_first, {{"system", rules}, {"user", question}, {"system", "later"}}),
              "find[system]" + rules + "[user]");
  }
  EXPECT_EQ(preamble(tools_first, {{"user", rules}}), "");
  const char* rules_last = "{% for m in messages|reverse %}{{ m.content }}{% endfor %}";
  EXPECT_EQ(preamble(rules_last, {{"system", rules}, {"user", "A"}}), "");
}

}  // namespace
}  // namespace tensai::test
