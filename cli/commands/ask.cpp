#include <algorithm>
#include <numeric>
#include <ranges>

#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/reply_flags.hpp"
#include "host/server/protocols/systemone.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli::ask_command {
namespace {

constexpr Flag kYesNo{"yesno", "", "the options are yes and no"};
constexpr Flag kChoice{"choice", "A,B", "the options, as the model would write them"};
constexpr Flag kState{"state", "TEXT", "the situation, which stands before the question"};
constexpr Flag kLabel{"label", "", "list the options as A, B, ... and score those letters"};
constexpr Flag kRotate{"rotate", "", "as -label, but the mean over each option coming first"};
constexpr Flag kBatch{"batch", "", "read typed questions as JSON from stdin"};

std::string flag_text(const Arguments& arguments, const Flag& flag) {
  std::string text = arguments.has(flag) ? arguments.only(flag) : "";
  check_text(text, fmt::format("the text of -{}", flag.name));
  return text;
}

std::vector<std::string> read_options(const Arguments& arguments) {
  if (arguments.has(kYesNo)) return {"yes", "no"};
  const std::string list = flag_text(arguments, kChoice);
  std::vector<std::string> options;
  for (const auto item : std::views::split(list, ',')) {
    const std::string_view option =
        unicode::trim_end(unicode::trim_start(std::string_view(item.begin(), item.end())));
    if (std::ranges::count(options, option) != 0) fail_usage("-choice has '{}' twice", option);
    if (!option.empty()) options.emplace_back(option);
  }
  if (options.size() < 2) fail_usage("give -yesno, -batch, or -choice with two options or more");
  return options;
}

Answers answer(const Arguments& arguments, std::string state, std::vector<Question> questions) {
  ModelOptions options = model_options(arguments);
  options.most_drafts = 0;
  const Inquiry inquiry{chat_options(arguments).system, std::move(state), std::move(questions)};
  const std::optional<TemplateSource> source = user_template(arguments);
  OpenedModel model(options, make_log(arguments));
  Prompter prompter(model, source);
  return ask(model, prompter, inquiry);
}

std::string share_line(double probability, std::string_view option) {
  return fmt::format("{:5.1f}%  {}", probability * 100, option);
}

void print_shares(std::span<const std::string> options, std::span<const double> probabilities,
                  std::string_view indent) {
  std::vector<size_t> order(options.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t index) { return std::pair(-probabilities[index], index); });
  for (const size_t index : order) {
    print_line(std::string(indent) + share_line(probabilities[index], options[index]));
  }
}

void ask_one(const Arguments& arguments) {
  Question question{.origin = "the question", .options = read_options(arguments)};
  if (arguments.has(kLabel)) question.form = Question::Form::labelled;
  if (arguments.has(kRotate)) question.form = Question::Form::rotated;
  const std::vector<std::string>& options = question.options;
  if (question.form != Question::Form::bare && options.size() > kMostLabels) {
    fail_usage("there are letters for {} options, and -choice has {}", kMostLabels, options.size());
  }
  std::string state = flag_text(arguments, kState);
  const bool state_asks = arguments.operands().empty() && !state.empty();
  refuse_model_as_text(arguments);
  question.text =
      join_prompt(state_asks ? std::vector{std::exchange(state, {})} : arguments.operands());
  if (question.text.empty())
    fail_usage("the question is empty: give it as an argument or on stdin");

  const std::vector<double> probabilities = answer(arguments, state, {question}).probabilities[0];
  if (!arguments.has(kJson)) {
    print_shares(options, probabilities, "");
    return;
  }
  Json::Fields shares;
  for (const std::string& option : options)
    shares.emplace_back(option, probabilities[shares.size()]);
  print_line(Json::object({{"answer", options[likeliest(probabilities)]},
                           {"probabilities", Json::object(shares)}})
                 .text());
}

void print_answer(const TypedQuestion& question, const Question& wording,
                  std::span<const double> probabilities) {
  if (question.type == TypedQuestion::Type::noul) {
    print_line(fmt::format("{}: {}", question.id, share_line(probabilities[0], "yes")));
    return;
  }
  const bool chooses = question.type == TypedQuestion::Type::choice;
  const std::string result = chooses ? question.names[likeliest(probabilities)]
                                     : fmt::format("{:.2f}", mean_level(probabilities));
  print_line(
      fmt::format("{}: {}  (confidence {:.2f})", question.id, result, confidence(probabilities)));
  print_shares(chooses ? question.names : wording.options, probabilities, "  ");
}

Field read_request() {
  const std::string text = read_text("-");
  try {
    return Field::parse(text);
  } catch (const Error& error) {
    fail_usage("stdin: {}", error.what());
  }
}

void ask_batch(const Arguments& arguments) {
  arguments.allow_one_of({kBatch, kLabel});
  if (!arguments.operands().empty()) fail_usage("-batch takes its questions from stdin only");
  const SystemOneRequest request = read_systemone(read_request(), arguments.has(kRotate));
  const Answers answers =
      answer(arguments, request.state.value_or(flag_text(arguments, kState)), request.wordings);
  if (arguments.has(kJson)) {
    print_line(systemone_json(request.questions, answers));
    return;
  }
  for (size_t index = 0; index < request.questions.size(); ++index) {
    print_answer(request.questions[index], request.wordings[index], answers.probabilities[index]);
  }
}

void run_ask(const Arguments& arguments) {
  arguments.allow_one_of({kYesNo, kChoice, kBatch});
  (arguments.has(kBatch) ? ask_batch : ask_one)(arguments);
}

const bool kAdded = add_command(
    {.name = "ask",
     .operands = "[QUESTION...]",
     .summary = "Give the probability of each answer to a question, without generating.",
     .flags = {{kYesNo, kChoice, kState, kLabel, kRotate, kBatch, kJson},
               {kSystem, kChatTemplate},
               model_flags()},
     .run = run_ask});

}  // namespace
}  // namespace tensai::cli::ask_command
