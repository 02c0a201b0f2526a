#include "host/inference/ask/ask.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/inference/batch/continuous_batch.hpp"
#include "host/inference/generate/dialogue.hpp"
#include "host/text/format/answer_start.hpp"

namespace tensai {
namespace {

using Form = Question::Form;

std::string letter(size_t place) { return {static_cast<char>('A' + place)}; }

size_t orders_of(const Question& question) {
  return question.form == Form::rotated ? question.options.size() : 1;
}

std::string text_of(const Question& question, size_t first_option) {
  if (question.form == Form::bare) return question.text;
  std::string text = question.text;
  const size_t count = question.options.size();
  for (size_t place = 0; place < count; ++place) {
    text +=
        fmt::format("\n{}. {}", letter(place), question.options[(first_option + place) % count]);
  }
  return text + "\nAnswer with the letter only.";
}

// It ends where the answer starts, past any reasoning.
std::vector<Token> prompt_of(const Inquiry& inquiry, const std::string& text,
                             const Respondent& respondent) {
  const std::string whole = inquiry.state.empty() ? text : inquiry.state + "\n\n" + text;
  Prompt prompt = respondent.prompt_for(make_request({inquiry.system, false}, whole));
  return with_answer_started(std::move(prompt), "", respondent.tokenizer()).tokens;
}

std::vector<std::vector<Token>> options_of(const Question& question, const Respondent& respondent) {
  std::vector<std::vector<Token>> options;
  for (const std::string& option : question.options) {
    const std::string text = question.form == Form::bare ? option : letter(options.size());
    const auto& tokens = options.emplace_back(respondent.tokenizer().encode_plain(text));
    if (std::ranges::count(options, tokens) > 1) {
      fail("{}: to the model, the option '{}' is the same as an earlier one", question.origin,
           text);
    }
    if (tokens.empty() || std::cmp_greater_equal(std::ranges::max(tokens), respondent.vocabulary)) {
      fail("{}: the model cannot write the option '{}'", question.origin, text);
    }
  }
  return options;
}

// For each option, the longest other one that it starts with.
using Stems = std::vector<std::optional<size_t>>;

Stems stems_of(const std::vector<std::vector<Token>>& options) {
  std::map<std::vector<Token>, size_t> places;
  for (const std::vector<Token>& option : options) places.emplace(option, places.size());
  Stems stems;
  for (std::vector<Token> start : options) {
    do {
      start.pop_back();
    } while (!start.empty() && !places.contains(start));
    stems.push_back(start.empty() ? std::nullopt : std::optional(places.at(start)));
  }
  return stems;
}

// How a question's scores become its probabilities.
struct Tally {
  size_t orders;
  Stems stems;
};

Tally add_question(const Question& question, const Inquiry& inquiry, const Respondent& respondent,
                   Scoring& scoring) {
  std::vector<std::vector<Token>> options;
  for (size_t order = 0; order < orders_of(question); ++order) {
    const std::vector<Token> prompt = prompt_of(inquiry, text_of(question, order), respondent);
    if (prompt.empty()) fail("{}: the chat template makes an empty prompt", question.origin);
    if (order == 0) options = options_of(question, respondent);
    const size_t length = prompt.size() + std::ranges::max(options, {}, std::ranges::size).size();
    if (length > respondent.context) {
      fail(
          "{} has {} tokens with the state and an answer, and the maximum context length is {}: "
          "shorten them, or raise -ctx",
          question.origin, length, respondent.context);
    }
    scoring.add(prompt, options);
  }
  return {orders_of(question), stems_of(options)};
}

// A reply that starts with "10" also starts with "1", and counts only for the longer option.
std::vector<double> shares_of(const std::vector<double>& scores, const Stems& stems) {
  const double largest = std::ranges::max(scores);
  std::vector<double> shares(scores.size());
  for (size_t option = 0; option < scores.size(); ++option) {
    const double chance = std::exp(scores[option] - largest);
    shares[option] += chance;
    if (stems[option]) shares[*stems[option]] -= chance;
  }
  double total = 0;
  for (double& share : shares) total += share = std::max(share, 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

// The scores are of one question in each of its orders.
std::vector<double> mean_probabilities(std::span<const std::vector<double>> scores,
                                       const Stems& stems) {
  std::vector<double> mean(scores.front().size());
  for (size_t order = 0; order < scores.size(); ++order) {
    const std::vector<double> shares = shares_of(scores[order], stems);
    for (size_t place = 0; place < mean.size(); ++place) {
      mean[(order + place) % mean.size()] += shares[place] / static_cast<double>(scores.size());
    }
  }
  return mean;
}

}  // namespace

Job make_job(const Inquiry& inquiry, const Respondent& respondent,
             std::function<void(const Answers&)> on_answers) {
  Scoring scoring;
  std::vector<Tally> tallies;
  tallies.reserve(inquiry.questions.size());
  for (const Question& question : inquiry.questions) {
    tallies.push_back(add_question(question, inquiry, respondent, scoring));
  }
  const size_t input_tokens = scoring.shared().size() + scoring.unread();

  Job job{.prompt = {scoring.shared().begin(), scoring.shared().end()}};
  // Later questions about this state branch off where it ends.
  if (respondent.caches && !inquiry.state.empty()) {
    job.boundaries = {common_length(job.prompt, prompt_of(inquiry, "?", respondent))};
  }
  job.sharing.edges = message_edges(job.prompt, respondent.tokenizer());
  std::ranges::copy(job.boundaries, std::back_inserter(job.sharing.edges));
  job.scoring = std::move(scoring);
  job.on_scored = [tallies, input_tokens, on_answers = std::move(on_answers)](const Scoring& done) {
    Answers answers{.input_tokens = input_tokens};
    const std::vector<std::vector<double>> scores = done.scores();
    std::span rest(scores);
    for (const auto& [count, stems] : tallies) {
      answers.probabilities.push_back(mean_probabilities(rest.first(count), stems));
      answers.scored_options += count * rest.front().size();
      rest = rest.subspan(count);
    }
    on_answers(answers);
  };
  return job;
}

Answers ask(OpenedModel& model, Prompter& prompter, const Inquiry& inquiry) {
  const auto prompt_for = [&](const ChatRequest& request) {
    Prompt prompt = prompter.chat(request);
    model.log().detail(
        fmt::format("prompt of {} tokens:\n{}", prompt.tokens.size(), prompt.marked.text));
    return prompt;
  };
  const Respondent respondent{prompt_for, std::bind_front(&Prompter::tokenizer, &prompter),
                              model.plan().context, model.plan().graph.vocabulary};
  Answers answers;
  Job job = make_job(inquiry, respondent, [&](const Answers& given) { answers = given; });

  ContinuousBatch batch(model.engine(), {});
  const Stopwatch watch;
  batch.run_alone(std::move(job));
  model.log().detail(fmt::format("{} tokens in {} steps and {:.1f} ms",
                                 batch.stats().computed_tokens, batch.stats().steps,
                                 watch.seconds() * 1000));
  return answers;
}

size_t likeliest(std::span<const double> probabilities) {
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

double confidence(std::span<const double> probabilities) {
  double entropy = 0;
  for (const double share : probabilities) {
    if (share > 0) entropy -= share * std::log(share);
  }
  return std::max(0.0, 1 - entropy / std::log(probabilities.size()));
}

}  // namespace tensai
