// How much of a prompt was cached can be seen, in `cached_tokens` and in the time taken. If a match
// could end at any token, a client could find out another's text one token after the other. So
// owners share nothing, and for one owner a match counts only up to an edge or in whole pages.
#pragma once

#include <list>
#include <span>
#include <string>
#include <vector>

#include "host/core/engine/sequence.hpp"

namespace tensai {

class Tokenizer;

// A shorter start of a prompt is computed in a moment, and is not kept on disk.
inline constexpr size_t kLeastStoredTokens = 256;

size_t common_length(std::span<const Token> left, std::span<const Token> right);

// What stands in place of the tokens from `first` on. Their ids are the same for any picture.
struct MediaKey {
  size_t first;
  std::string digest;
  size_t part;

  bool operator==(const MediaKey&) const = default;
};

// Who may reuse a text's state, and how much of it.
struct Sharing {
  std::string owner;
  // Positions that lie inside no message, so that matching up to one takes knowing it whole.
  std::vector<size_t> edges;
  bool has_one_user = false;  // so nothing is secret, and a match may end at any token
  std::vector<MediaKey> media;
  // n is `ModelOptions::adapters[n - 1]`, and kNoAdapter (0) the bare base. Unless it is set, all
  // that the model was opened with apply, so a server that offers them apart sets it for every job.
  size_t adapter = kAllAdapters;
  // How many tokens at the prompt's start are its system prompt and tool list, whose state may be
  // written to disk. `preamble_tokens` in preamble.hpp finds that for a chat.
  size_t preamble = 0;
};

// The position after each control token.
std::vector<size_t> message_edges(std::span<const Token> prompt, const Tokenizer& tokenizer);

struct SharedText {
  std::span<const Token> tokens;
  const Sharing& sharing;

  // How many tokens at the start of both have the same state.
  size_t common_with(const SharedText& other) const;
  // How many of those a prompt may take from it.
  size_t reusable_by(const SharedText& prompt) const;
};

// The sequences of past requests, kept for the prompts that start like them.
class PrefixCache {
 public:
  struct Match {
    Sequence sequence;
    // How many of the prompt's tokens some text offers. More than `sequence` holds, if windowed or
    // recurrent state was not kept at that position.
    size_t common = 0;
  };
  // A running job's text, and the sequence that holds its start.
  struct Live {
    SharedText text;
    const Sequence& sequence;
  };

  explicit PrefixCache(size_t most_sequences) : most_sequences_(most_sequences) {}

  // A fork that holds the longest start of the prompt, of at most `most` tokens, that can be had
  // from the cache or from `live`; or else `empty`.
  Match find(const SharedText& prompt, size_t most, std::span<const Live> live, Sequence empty);

  // It replaces those of its owner that it continues.
  void keep(Sequence sequence, Sharing sharing);
  // Drops the one that was used longest ago. False if there is none.
  bool evict();

  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Sequence sequence;
    Sharing sharing;
  };

  size_t most_sequences_;
  std::list<Entry> entries_;  // the latest used first
};

}  // namespace tensai
