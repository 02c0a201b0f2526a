#include <bitset>
#include <limits>
#include <tuple>

#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/merge_queue.hpp"
#include "host/text/tokenizer/models.hpp"
#include "host/text/tokenizer/pre_tokenizers.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::tokenizer {
namespace {

constexpr uint32_t kNever = std::numeric_limits<uint32_t>::max();
constexpr size_t kShortWord = 32;

// What two neighbours merge into, and how early.
struct Rule {
  uint32_t rank = kNever;
  Token result = kNoToken;
};

// Tokens are mostly numbered in the order of their merges, which saves a search.
Token result_of(const Merge& merge, const Vocabulary& vocabulary, Token previous_result) {
  for (const Token guess : {previous_result + 1, previous_result}) {
    if (!vocabulary.contains(guess) || vocabulary.kind(guess) != Kind::ordinary) continue;
    const std::string_view spelling = vocabulary.spelling(guess);
    if (spelling.starts_with(merge.left) && spelling.substr(merge.left.size()) == merge.right)
      return guess;
  }
  return vocabulary.find(std::string(merge.left).append(merge.right));
}

class ListedRules {
 public:
  ListedRules(const Vocabulary& vocabulary, std::span<const Merge> merges) : slots_(merges.size()) {
    // Resolving a batch before storing it lets the cache misses of its slots overlap.
    constexpr size_t kBatch = 32;
    std::vector<Slot> batch;
    Token result = kNoToken;
    for (uint32_t rank = 0; rank < merges.size(); ++rank) {
      const Merge& merge = merges[rank];
      const Token left = vocabulary.find(merge.left);
      const Token right = vocabulary.find(merge.right);
      result = result_of(merge, vocabulary, result);
      if (left == kNoToken || right == kNoToken || result == kNoToken) {
        fail("merge {} joins \"{}\" and \"{}\", but the vocabulary lacks one of them or the result",
             rank, merge.left, merge.right);
      }
      if (vocabulary.is_text(result)) {
        batch.push_back({key(left, right), {rank, result}});
        slots_.prefetch(mix(batch.back().key));
      }
      if (batch.size() < kBatch && rank + 1 < merges.size()) continue;
      for (const Slot& slot : batch) locate(slot.key) = slot;
      batch.clear();
    }
  }

  Rule find(Token left, Token right) const {
    const Slot& slot = locate(key(left, right));
    return slot.is_free() ? Rule{} : slot.rule;
  }

 private:
  struct Slot {
    uint64_t key;
    Rule rule;

    bool is_free() const { return key == 0; }
  };

  static uint64_t key(uint64_t left, uint64_t right) { return (left + 1) * kMaxTokens + right; }

  Slot& locate(uint64_t key) const {
    return slots_.probe(mix(key), [key](const Slot& slot) { return slot.key == key; });
  }

  Slots<Slot> slots_;
};

class ScoredRules {
 public:
  ScoredRules(const Vocabulary& vocabulary, std::span<const double> scores)
      : vocabulary_(vocabulary) {
    ranks_.reserve(scores.size());
    for (const double score : scores) {
      // A float's bits order as integers do, backwards for negative ones. Adding zero unsigns -0.
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(score) + 0.0F);
      ranks_.push_back(bits >> 31 != 0 ? bits : 0x7FFFFFFF - bits);
    }
  }

  Rule find(Token left, Token right) const {
    std::string joined(vocabulary_.spelling(left));
    const Token result = vocabulary_.find_text(joined.append(vocabulary_.spelling(right)));
    return result == kNoToken ? Rule{} : Rule{ranks_[result], result};
  }

 private:
  const Vocabulary& vocabulary_;
  std::vector<uint32_t> ranks_;
};

// These two merge a word's tokens in place until no rule applies, and return how many are left.
// Searching a short word anew for each merge is faster than keeping a queue.
template <class Rules>
size_t merge_short(const Rules& rules, std::span<Token> word) {
  std::array<Rule, kShortWord> pairs;  // of each token and the next
  size_t count = word.size();
  for (size_t at = 0; at + 1 < count; ++at) pairs[at] = rules.find(word[at], word[at + 1]);
  for (; count > 1; --count) {
    uint64_t best = std::numeric_limits<uint64_t>::max();
    for (size_t at = 0; at + 1 < count; ++at)
      best = std::min(best, uint64_t{pairs[at].rank} << 32 | at);
    if (best >> 32 == kNever) break;
    const auto at = static_cast<uint32_t>(best);
    word[at] = pairs[at].result;
    for (size_t i = at + 1; i + 1 < count; ++i)
      std::tie(word[i], pairs[i]) = std::tie(word[i + 1], pairs[i + 1]);
    if (at > 0) pairs[at - 1] = rules.find(word[at - 1], word[at]);
    if (at + 2 < count) pairs[at] = rules.find(word[at], word[at + 1]);
  }
  return count;
}

template <class Rules>
size_t merge_long(const Rules& rules, std::span<Token> word) {
  struct Link {
    uint32_t previous;
    uint32_t next;
    Rule rule;  // with the next
  };
  const auto count = static_cast<uint32_t>(word.size());
  std::vector<Link> links(count);
  MergeQueue queue(count);
  const auto consider = [&](uint32_t at) {
    Link& link = links[at];
    link.rule = link.next < count ? rules.find(word[at], word[link.next]) : Rule{};
    if (link.rule.rank != kNever) queue.push({link.rule.rank, at});
  };
  for (uint32_t at = 0; at < count; ++at) {
    links[at] = {.previous = at - 1, .next = at + 1};
    consider(at);
  }

  while (const auto entry = queue.pop()) {
    const uint32_t at = entry->position;
    Link& link = links[at];
    if (link.rule.rank != entry->rank) continue;  // a neighbour has merged since
    word[at] = link.rule.result;
    links[link.next].rule = {};
    link.next = links[link.next].next;
    if (link.next < count) links[link.next].previous = at;
    if (at > 0) consider(link.previous);
    consider(at);
  }

  size_t kept = 0;
  for (uint32_t at = 0; at < count; at = links[at].next) word[kept++] = word[at];
  return kept;
}

template <class Rules>
class Bpe final : public Model {
 public:
  Bpe(const Vocabulary& vocabulary, Rules rules, BpeOptions options)
      : vocabulary_(vocabulary),
        rules_(std::move(rules)),
        options_(options),
        byte_level_(vocabulary.notation().byte_level) {
    for (size_t byte = 0; byte < single_bytes_.size(); ++byte) {
      const std::string text(1, static_cast<char>(byte));
      single_bytes_[byte] = vocabulary.find_text(byte_level_ ? spell_bytes(text) : text);
    }
  }

  void encode(std::string_view word, std::vector<Token>& tokens) const override {
    if (options_.ignore_merges) {
      const Token whole = vocabulary_.find_text(byte_level_ ? spell_bytes(word) : word);
      if (whole != kNoToken) {
        tokens.push_back(whole);
        return;
      }
    }
    const size_t start = tokens.size();
    bool after_unknown = false;
    while (!word.empty()) {
      const std::string_view unit =
          byte_level_ ? word.substr(0, 1) : unicode::first_character(word);
      word.remove_prefix(unit.size());
      const Token token = unit.size() == 1 ? single_bytes_[static_cast<uint8_t>(unit[0])]
                                           : vocabulary_.find_text(unit);
      if (token != kNoToken) tokens.push_back(token);
      const bool known = token != kNoToken || vocabulary_.append_bytes(unit, tokens);
      if (!known && options_.unknown != kNoToken && !(after_unknown && options_.fuse_unknown)) {
        tokens.push_back(options_.unknown);
      }
      after_unknown = !known;
    }
    const std::span<Token> parts = std::span(tokens).subspan(start);
    tokens.resize(start + (parts.size() <= kShortWord ? merge_short(rules_, parts)
                                                      : merge_long(rules_, parts)));
  }

  std::optional<PreTokenizer> harmless_split() const override {
    if (byte_level_ || options_.ignore_merges || vocabulary_.find_text(kSpaceSign) == kNoToken)
      return std::nullopt;
    // No merge crosses the start of a space unless some token has that byte before a space.
    std::bitset<256> binds_space;
    for (Token token = 0; vocabulary_.contains(token); ++token) {
      const std::string_view spelling = vocabulary_.spelling(token);
      for (size_t at = 0; (at = spelling.find(kSpaceSign, at + 1)) != std::string_view::npos;) {
        binds_space.set(static_cast<uint8_t>(spelling[at - 1]));
      }
    }
    return [binds_space](Word word, const WordSink& sink) {
      size_t start = 0;
      for (size_t at = 0; (at = word.text.find(kSpaceSign, at + 1)) != std::string_view::npos;) {
        if (binds_space[static_cast<uint8_t>(word.text[at - 1])]) continue;
        sink({word.text.substr(start, at - start)});
        start = at;
      }
      sink({word.text.substr(start)});
    };
  }

 private:
  const Vocabulary& vocabulary_;
  Rules rules_;
  BpeOptions options_;
  bool byte_level_;
  std::array<Token, 256> single_bytes_{};
};

}  // namespace

Merge Merge::parse(std::string_view line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos) fail("the merge \"{}\" is not two tokens", line);
  return {line.substr(0, space), line.substr(space + 1)};
}

std::unique_ptr<Model> bpe_from_merges(const Vocabulary& vocabulary, std::span<const Merge> merges,
                                       BpeOptions options) {
  return std::make_unique<Bpe<ListedRules>>(vocabulary, ListedRules(vocabulary, merges), options);
}

std::unique_ptr<Model> bpe_from_scores(const Vocabulary& vocabulary, std::span<const double> scores,
                                       BpeOptions options) {
  return std::make_unique<Bpe<ScoredRules>>(vocabulary, ScoredRules(vocabulary, scores), options);
}

}  // namespace tensai::tokenizer
