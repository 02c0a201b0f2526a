#include "host/inference/speculate/draft_model.hpp"

#include <algorithm>

namespace tensai {

DraftModel::DraftModel(Engine& engine, size_t vocabulary, const Clock& clock)
    : timed_{&engine, clock}, vocabulary_(std::min(vocabulary, engine.plan().graph.vocabulary)) {}

Offer DraftModel::offer(Follower& follower, size_t count) const {
  constexpr double kPrior = 0.7;
  if (follower.left_behind) return {};
  // Only drafting shows whether it is right, so a bad record must fade for it to be tried again.
  follower.acceptance.fade();
  const std::vector<double> costs = timed_.costs.from(1);
  return {std::vector(count, follower.acceptance.chance(kPrior)), costs.empty() ? 0 : costs[0]};
}

std::vector<Token> DraftModel::draft(Follower& follower, std::span<const Token> text,
                                     size_t count) {
  std::vector<Token> tokens;
  try {
    std::span<float> logits = catch_up(follower, text);
    if (logits.empty()) return tokens;
    // Recurrent state could not be rewound over several steps.
    Sequence ahead = follower.sequence->fork();
    while (true) {
      const auto likeliest = std::ranges::max_element(logits.first(vocabulary_));
      tokens.push_back(static_cast<Token>(likeliest - logits.begin()));
      if (tokens.size() == count) break;
      const Feed feed{.sequence = &ahead, .tokens = {&tokens.back(), 1}, .top = 1};
      logits = timed_.step({&feed, 1}).values;
    }
  } catch (const Error&) {
    follower = {.left_behind = true};
    latest_.reset();
  }
  return tokens;
}

std::span<float> DraftModel::catch_up(Follower& follower, std::span<const Token> text) {
  Engine& engine = *timed_.engine;
  if (!follower.sequence)
    follower.sequence = std::make_shared<Sequence>(latest_ ? latest_->fork() : engine.start());
  latest_ = follower.sequence;
  // One chunk at a time, so that a long prompt holds up no other reply.
  size_t reused = 0;
  return engine.resume(*follower.sequence, text, reused, [] { return true; });
}

}  // namespace tensai
