#include "host/inference/speculate/lookup.hpp"

#include <algorithm>

namespace tensai {

size_t Lookup::band(size_t length) {
  return std::ranges::lower_bound(kBands, length) - kBands.begin();
}

void Lookup::follow(std::span<const Token> read, Token last) {
  const bool replying = !text().empty();
  for (size_t position = text().size(); position <= read.size(); ++position) {
    const Token token = position < read.size() ? read[position] : last;
    if (const size_t length = index_.match().length; replying && length != 0)
      acceptance_[band(length)].record(index_.predict(0) == token);
    index_.push(token);
  }
}

std::vector<double> Lookup::chances(size_t count) const {
  constexpr double kEvenOddsLength = 2.5;
  const size_t matched = index_.match().length;
  std::vector<double> chances;
  // Each drafted token that is right makes the match one longer.
  for (size_t length = matched; matched != 0 && chances.size() < count; ++length) {
    const auto evidence = static_cast<double>(length);
    chances.push_back(acceptance_[band(length)].chance(evidence / (evidence + kEvenOddsLength)));
  }
  return chances;
}

std::vector<Token> Lookup::draft(size_t count) const {
  std::vector<Token> tokens;
  while (tokens.size() < count) tokens.push_back(index_.predict(tokens.size()));
  return tokens;
}

}  // namespace tensai
