#pragma once

#include <list>
#include <span>
#include <vector>

#include "host/engine/sequence.hpp"

namespace tensai {

size_t common_length(std::span<const Token> left, std::span<const Token> right);

// The sequences of past requests, kept for the prompts that start like them.
class PrefixCache {
 public:
  struct Match {
    Sequence sequence;
    // How many tokens some sequence has in common with the prompt. More than `sequence` holds, if
    // windowed or recurrent state was not kept at that position.
    size_t common = 0;
  };

  explicit PrefixCache(size_t most_sequences) : most_sequences_(most_sequences) {}

  // A fork that holds the longest start of `tokens` that can be had from the cache or from `live`,
  // or else `empty`.
  Match find(std::span<const Token> tokens, std::span<const Sequence* const> live, Sequence empty);

  // It replaces those that it continues.
  void keep(Sequence sequence);
  // Drops the one that was used longest ago. False if there is none.
  bool evict();

  size_t size() const { return sequences_.size(); }

 private:
  size_t most_sequences_;
  std::list<Sequence> sequences_;  // the latest used first
};

}  // namespace tensai
