#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/models.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::tokenizer {
namespace {

constexpr double kUnknownPenalty = 10;

class Unigram final : public Model {
 public:
  Unigram(const Vocabulary& vocabulary, std::span<const double> scores, Token unknown)
      : vocabulary_(vocabulary),
        scores_(scores.begin(), scores.end()),
        unknown_(unknown),
        unknown_score_(std::ranges::min(scores) - kUnknownPenalty),
        longest_(kGroups) {
    for (size_t token = 0; token < scores.size(); ++token) {
      const std::string_view spelling = vocabulary.spelling(static_cast<Token>(token));
      if (spelling.size() > kMaxTokenBytes) {
        fail("token {} has {} bytes; the limit is {}", token, spelling.size(), kMaxTokenBytes);
      }
      if (spelling.empty()) continue;
      uint16_t& longest = longest_[group(spelling)];
      longest = std::max(longest, static_cast<uint16_t>(spelling.size()));
    }
  }

  void encode(std::string_view word, std::vector<Token>& tokens) const override {
    const std::vector<Step> best = best_steps(word);
    std::vector<size_t> ends;
    for (size_t end = word.size(); end > 0; end -= best[end].length) ends.push_back(end);

    size_t start = 0;
    for (size_t i = ends.size(); i-- > 0;) {
      const Token token = best[ends[i]].token;
      if (token == kNoToken && i > 0 && best[ends[i - 1]].token == kNoToken) continue;
      if (token != kNoToken) {
        tokens.push_back(token);
      } else if (const auto run = word.substr(start, ends[i] - start);
                 !vocabulary_.append_bytes(run, tokens)) {
        if (unknown_ == kNoToken)
          fail("the vocabulary has no token for \"{}\"", unicode::first_character(run));
        tokens.push_back(unknown_);
      }
      start = ends[i];
    }
  }

 private:
  static constexpr size_t kGroups = size_t{1} << 18;

  // The last token of the best split up to a position.
  struct Step {
    double total = 0;
    uint32_t length = 0;
    Token token = kNoToken;
  };

  // Texts that start with the same two characters share a group.
  static size_t group(std::string_view text) {
    size_t length = unicode::first_character(text).size();
    if (length < text.size()) length += unicode::first_character(text.substr(length)).size();
    return std::hash<std::string_view>()(text.substr(0, length)) % kGroups;
  }

  Token find(std::string_view spelling) const {
    const Token token = vocabulary_.find_text(spelling);
    return token < std::ssize(scores_) ? token : kNoToken;
  }

  std::vector<Step> best_steps(std::string_view word) const {
    std::vector<Step> best(word.size() + 1);
    for (size_t start = 0; start < word.size();) {
      const std::string_view rest = word.substr(start);
      const size_t first = unicode::first_character(rest).size();
      const size_t longest = std::clamp<size_t>(longest_[group(rest)], first, rest.size());
      for (size_t length = first; length <= longest; ++length) {
        if (length < rest.size() && unicode::is_continuation(rest[length])) continue;
        const Token token = find(rest.substr(0, length));
        if (token == kNoToken && length > first) continue;
        const double total =
            best[start].total + (token == kNoToken ? unknown_score_ : scores_[token]);
        Step& step = best[start + length];
        if (step.length == 0 || total > step.total)
          step = {total, static_cast<uint32_t>(length), token};
      }
      start += first;
    }
    return best;
  }

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;
  Token unknown_;
  double unknown_score_;
  std::vector<uint16_t> longest_;  // the longest token of each group
};

}  // namespace

std::unique_ptr<Model> unigram(const Vocabulary& vocabulary, std::span<const double> scores,
                               Token unknown) {
  return std::make_unique<Unigram>(vocabulary, scores, unknown);
}

}  // namespace tensai::tokenizer
