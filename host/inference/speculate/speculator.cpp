#include "host/inference/speculate/speculator.hpp"

#include <algorithm>

namespace tensai {

Speculator::Speculator(Engine& engine, const SpeculationOptions& options)
    : timed_{&engine, options.clock}, most_drafts_(options.most_drafts) {
  if (options.draft != nullptr)
    model_.emplace(*options.draft, engine.plan().graph.vocabulary, options.draft_clock);
}

DraftCounts Speculator::step(std::span<const Decoding> replies) {
  std::vector<Guess> guesses;
  for (const Decoding& reply : replies) guesses.push_back({{reply.last}});
  if (most_drafts_ != 0) add_drafts(replies, guesses);
  Logits rest = run(replies, guesses);
  DraftCounts total;
  for (size_t index = 0; index < replies.size(); ++index) {
    const DraftCounts counts = verify(replies[index], guesses[index], rest);
    rest.values = rest.values.subspan(guesses[index].tokens.size() * rest.width);
    replies[index].drafter->counts += counts;
    total += counts;
  }
  return total;
}

void Speculator::add_drafts(std::span<const Decoding> replies, std::span<Guess> guesses) {
  for (const Decoding& reply : replies)
    reply.drafter->lookup.follow(reply.sequence->tokens(), reply.last);
  const std::vector<double> costs = timed_.costs.from(replies.size());
  if (costs.empty()) return;

  std::vector<Offer> looked_up;
  std::vector<Offer> likeliest;
  for (size_t index = 0; index < replies.size(); ++index) {
    Drafter& drafter = *replies[index].drafter;
    const size_t most = std::min({most_drafts_, replies[index].tokens_left - 1, costs.size() - 1});
    const Offer& lookup = looked_up.emplace_back(Offer{drafter.lookup.chances(most)});
    const Offer model = model_ ? model_->offer(drafter.follower, most) : Offer();
    guesses[index].by_model = model.chances > lookup.chances;
    likeliest.push_back(guesses[index].by_model ? model : lookup);
  }
  // The draft model's tokens take time to make, so the less likely ones may be the better.
  const DraftLengths without_model = choose_lengths(looked_up, costs);
  const DraftLengths with_model = model_ ? choose_lengths(likeliest, costs) : DraftLengths();
  const bool uses_model = with_model.tokens_a_second > without_model.tokens_a_second;

  for (size_t index = 0; index < replies.size(); ++index) {
    Drafter& drafter = *replies[index].drafter;
    Guess& guess = guesses[index];
    const size_t length = (uses_model ? with_model : without_model).lengths[index];
    guess.by_model = guess.by_model && uses_model && length != 0;
    std::ranges::copy(model_ && guess.by_model
                          ? model_->draft(drafter.follower, drafter.lookup.text(), length)
                          : drafter.lookup.draft(length),
                      std::back_inserter(guess.tokens));
  }
}

// Halves the drafts until their pages fit.
Logits Speculator::run(std::span<const Decoding> replies, std::span<Guess> guesses) {
  while (true) {
    std::vector<Feed> feeds;
    for (size_t index = 0; index < replies.size(); ++index) {
      const std::vector<Token>& tokens = guesses[index].tokens;
      feeds.push_back({.sequence = replies[index].sequence,
                       .tokens = tokens,
                       .outputs = tokens.size(),
                       .undoable = tokens.size() - 1,
                       .top = replies[index].top});
    }
    try {
      return timed_.step(feeds);
    } catch (const OutOfPages&) {
      if (std::ranges::all_of(feeds, [](const Feed& feed) { return feed.undoable == 0; })) throw;
      for (Guess& guess : guesses) guess.tokens.resize((guess.tokens.size() + 1) / 2);
    }
  }
}

DraftCounts Speculator::verify(const Decoding& reply, const Guess& guess, const Logits& logits) {
  const auto drafts = std::span(guess.tokens).subspan(1);
  size_t accepted = 0;
  while (const std::optional<Token> chosen = reply.take(logits[accepted])) {
    if (accepted == drafts.size()) break;
    const bool right = *chosen == drafts[accepted];
    if (guess.by_model) reply.drafter->follower.acceptance.record(right);
    if (!right) break;
    ++accepted;
  }
  if (!drafts.empty()) {
    reply.sequence->rewind(reply.sequence->size() - (drafts.size() - accepted));
    // Pages kept for undoing could be the ones that the next step lacks.
    reply.sequence->forget_history();
  }
  return {drafts.size(), accepted};
}

}  // namespace tensai
