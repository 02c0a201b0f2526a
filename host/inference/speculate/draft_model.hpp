#pragma once

#include <memory>

#include "host/inference/speculate/acceptance.hpp"
#include "host/inference/speculate/lengths.hpp"
#include "host/inference/speculate/timed_engine.hpp"

namespace tensai {

// A small model whose likeliest tokens are the drafts for a large one.
class DraftModel {
 public:
  // What it keeps for one reply.
  struct Follower {
    std::shared_ptr<Sequence> sequence;  // a start of the reply's text, and never a draft
    Acceptance acceptance;
    bool left_behind = false;
  };

  // It drafts only ids below `vocabulary`, the large model's: the two may be padded differently.
  DraftModel(Engine& engine, size_t vocabulary, const Clock& clock);

  Offer offer(Follower& follower, size_t count) const;
  // Up to `count` tokens that follow `text`. None while it catches up with a long text, nor once
  // the text has outgrown its context or its pool.
  std::vector<Token> draft(Follower& follower, std::span<const Token> text, size_t count);

 private:
  // The logits after `text`, or none if there is more to read.
  std::span<float> catch_up(Follower& follower, std::span<const Token> text);

  TimedEngine timed_;
  size_t vocabulary_;
  std::shared_ptr<Sequence> latest_;  // which a chat's next turn goes on from
};

}  // namespace tensai
