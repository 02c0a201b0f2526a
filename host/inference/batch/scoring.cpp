#include "host/inference/batch/scoring.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "host/inference/batch/prefix_cache.hpp"
#include "host/inference/sampler/logprobs.hpp"

namespace tensai {

void Scoring::add(std::span<const Token> prompt, std::span<const std::vector<Token>> options) {
  // A prompt's last token is computed on its forks, for its logits.
  const auto known = prompt.first(prompt.size() - 1);
  if (option_counts_.empty()) shared_.assign(known.begin(), known.end());
  share_no_more_than(common_length(shared_, known));

  const auto own = prompt.subspan(shared_.size());
  std::map<std::vector<Token>, std::vector<Option>> by_start;
  for (size_t index = 0; index < options.size(); ++index) {
    const std::vector<Token>& option = options[index];
    by_start[{option.begin(), option.end() - 1}].push_back(
        {option_counts_.size(), index, option.back()});
  }
  for (auto& [start, alike] : by_start) {
    std::vector<Token> tokens(own.begin(), own.end());
    tokens.insert(tokens.end(), start.begin(), start.end());
    branches_.push_back({std::move(tokens), std::move(alike), std::vector<double>(start.size())});
  }
  option_counts_.push_back(options.size());
}

void Scoring::share_no_more_than(size_t count) {
  const auto rest = std::span(shared_).subspan(count);
  if (rest.empty()) return;
  for (Branch& branch : branches_) {
    branch.tokens.insert(branch.tokens.begin(), rest.begin(), rest.end());
  }
  shared_.resize(count);
}

size_t Scoring::read_of(const Branch& branch) const {
  return branch.fork ? branch.fork->size() - shared_.size() : 0;
}

size_t Scoring::unread() const {
  size_t count = 0;
  for (const Branch& branch : std::span(branches_).subspan(next_)) {
    count += branch.tokens.size() - read_of(branch);
  }
  return count;
}

std::vector<Feed> Scoring::plan(const Sequence& start, size_t rows) {
  std::vector<Feed> feeds;
  for (Branch& branch : std::span(branches_).subspan(next_)) {
    if (rows == 0 || feeds.size() == most_forks_) break;
    if (!branch.fork) branch.fork = start.fork();
    const auto rest = std::span(branch.tokens).subspan(read_of(branch));
    const size_t count = std::min(rows, rest.size());
    const size_t unscored = rest.size() - std::min(rest.size(), branch.logprobs.size() + 1);
    feeds.push_back({&*branch.fork, rest.first(count), count - std::min(count, unscored)});
    rows -= count;
  }
  planned_ = feeds.size();
  return feeds;
}

void Scoring::take(const Logits& logits) {
  planned_ = 0;
  Branch& branch = branches_[next_];
  const size_t first_scored = branch.tokens.size() - branch.logprobs.size();
  const size_t read = read_of(branch);
  for (size_t row = 0; row < logits.rows(); ++row) {
    const size_t predicted = read - logits.rows() + row + 1;
    const double total = log_total(logits[row]);
    if (predicted < branch.tokens.size()) {
      branch.logprobs[predicted - first_scored] = logits[row][branch.tokens[predicted]] - total;
      continue;
    }
    for (Option& option : branch.options) option.last_logprob = logits[row][option.last] - total;
  }
  if (read < branch.tokens.size()) return;
  branch.fork.reset();
  ++next_;
}

bool Scoring::narrow() {
  if (planned_ < 2) return false;
  most_forks_ = planned_ / 2;
  pause();
  return true;
}

void Scoring::pause() {
  planned_ = 0;
  for (Branch& branch : branches_) branch.fork.reset();
}

std::vector<std::vector<double>> Scoring::scores() const {
  std::vector<std::vector<double>> all;
  all.reserve(option_counts_.size());
  for (const size_t count : option_counts_) all.emplace_back(count);
  for (const Branch& branch : branches_) {
    const double start = std::accumulate(branch.logprobs.begin(), branch.logprobs.end(), 0.0);
    for (const Option& option : branch.options) {
      all[option.prompt][option.index] = start + option.last_logprob;
    }
  }
  return all;
}

}  // namespace tensai
