#pragma once

#include <optional>

#include "host/inference/speculate/draft_model.hpp"
#include "host/inference/speculate/lookup.hpp"

namespace tensai {

struct SpeculationOptions {
  size_t most_drafts = 0;   // for one reply in one step
  Engine* draft = nullptr;  // a small model of the same vocabulary
  Clock clock = steady_seconds;
  Clock draft_clock = steady_seconds;
};

struct DraftCounts {
  size_t drafted = 0;
  size_t accepted = 0;

  void operator+=(const DraftCounts& more) {
    drafted += more.drafted;
    accepted += more.accepted;
  }
};

// What speculation keeps for one reply. It must not outlive the draft model's engine.
struct Drafter {
  Lookup lookup;
  DraftModel::Follower follower;
  DraftCounts counts;
};

// One reply's part of a step.
struct Decoding {
  Sequence* sequence;
  Token last;          // the reply's, which the sequence does not hold yet
  size_t tokens_left;  // at least 1
  Drafter* drafter;
  // Chooses the next token from its logits, and returns it unless that finished the reply.
  std::function<std::optional<Token>(std::span<float>)> take;
  size_t top = 0;  // as in Feed
};

// Decodes several tokens a step by guessing them. A row of logits is used only if all the guesses
// before it were the tokens chosen, so on batch-invariant backends no reply changes.
class Speculator {
 public:
  // The engines must outlive it.
  Speculator(Engine& engine, const SpeculationOptions& options);

  // One pass over the weights, which gives each reply one token or more. The sequences end as if
  // each token had had a step of its own. It runs out of pages only if it would without drafts.
  DraftCounts step(std::span<const Decoding> replies);

 private:
  struct Guess {
    std::vector<Token> tokens;  // the reply's last, and then the drafts
    bool by_model = false;
  };

  void add_drafts(std::span<const Decoding> replies, std::span<Guess> guesses);
  Logits run(std::span<const Decoding> replies, std::span<Guess> guesses);
  static DraftCounts verify(const Decoding& reply, const Guess& guess, const Logits& logits);

  TimedEngine timed_;
  size_t most_drafts_;
  std::optional<DraftModel> model_;
};

}  // namespace tensai
