// Answers without generating: each option is scored as the start of the model's answer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/inference/batch/job.hpp"
#include "host/inference/generate/prompter.hpp"

namespace tensai {

inline constexpr size_t kMostLabels = 26;

struct Question {
  enum class Form {
    bare,      // the options' own tokens are scored
    labelled,  // they are listed after the question, and their letters are scored
    rotated,   // the mean of that with each option as the first
  };

  std::string origin;  // names it in errors
  std::string text;
  std::vector<std::string> options;  // at most kMostLabels, unless bare
  Form form = Form::bare;
};

// Questions about one state, which stands before each of them.
struct Inquiry {
  std::string system;
  std::string state;
  std::vector<Question> questions;
};

struct Answers {
  std::vector<std::vector<double>> probabilities;  // of each question's options
  size_t input_tokens = 0;                         // what the prompts share counts once
  size_t scored_options = 0;
};

// A model, as far as asking needs it.
struct Respondent {
  std::function<Prompt(const ChatRequest&)> prompt_for;
  std::function<const Tokenizer&()> tokenizer;
  size_t context;
  size_t vocabulary;
  bool caches = false;  // whether later inquiries can reuse this one's state
};

// A job for a ContinuousBatch, which lacks only `on_error`. Fails for a question that does not fit.
Job make_job(const Inquiry& inquiry, const Respondent& respondent,
             std::function<void(const Answers&)> on_answers);

// The same on a model of its own.
Answers ask(OpenedModel& model, Prompter& prompter, const Inquiry& inquiry);

// The first of the likeliest.
size_t likeliest(std::span<const double> probabilities);
// 1 less the entropy as a share of its maximum.
double confidence(std::span<const double> probabilities);

}  // namespace tensai
