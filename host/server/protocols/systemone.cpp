#include "host/server/protocols/systemone.hpp"

#include <algorithm>

#include "host/server/http/api_error.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Text;
using Type = TypedQuestion::Type;

constexpr size_t kMostQuestions = 1024;
constexpr size_t kMostLevels = 10;
constexpr std::array<std::string_view, 3> kTypeNames{"noul", "choice", "score"};

std::string compact_json(const jinja::Value& value, bool sort_keys) {
  const jinja::JsonStyle style{
      .sort_keys = sort_keys, .item_separator = Text(","), .key_separator = Text(":")};
  return std::string(jinja::to_json(value, style).view());
}

// Any JSON may stand for a text.
std::string as_text(const Field& field) {
  if (!field) return "";
  return field.value().is_text() ? field.text() : compact_json(field.value(), true);
}

std::vector<std::string> sorted_keys(const Field& field, size_t most) {
  std::vector<std::string> keys = field.keys(most);
  std::ranges::sort(keys);
  return keys;
}

TypedQuestion read_question(std::string id, const Field& field) {
  const auto* name = std::ranges::find(kTypeNames, field["type"].text());
  if (name == kTypeNames.end()) field["type"].reject("noul, choice or score");
  TypedQuestion question{std::move(id), static_cast<Type>(name - kTypeNames.begin())};
  const Field criteria = field["criteria"];
  const auto add = [&](std::string option, const Field& description) {
    question.names.push_back(std::move(option));
    question.descriptions.push_back(as_text(description));
  };
  if (question.type == Type::noul) {
    add("yes", criteria["true"]);
    add("no", criteria["false"]);
  } else if (question.type == Type::choice) {
    for (const std::string& key : sorted_keys(criteria, kMostLabels)) add(key, criteria[key]);
  } else {
    for (const Field& level : criteria.items(kMostLevels)) {
      add(std::to_string(question.names.size()), level);
    }
  }
  if (const size_t count = question.names.size(); count < 2) {
    refuse({.param = criteria.path()}, "{}: expected 2 to {} options, found {}", criteria.path(),
           question.type == Type::score ? kMostLevels : kMostLabels, count);
  }
  return question;
}

Question wording_of(const TypedQuestion& typed, const Field& field, bool rotates) {
  // A scale's order is part of its meaning.
  const bool turns = rotates && typed.type != Type::score;
  Question question{.origin = field.path(),
                    .text = as_text(field["instructions"]),
                    .form = turns ? Question::Form::rotated : Question::Form::labelled};
  if (question.text.empty()) field["instructions"].reject("a question");
  for (size_t index = 0; index < typed.names.size(); ++index) {
    const std::string& description = typed.descriptions[index];
    question.options.push_back(typed.names[index] + (description.empty() ? "" : ": ") +
                               description);
  }
  return question;
}

Dict answer_of(const TypedQuestion& question, std::span<const double> probabilities) {
  Dict answer = with({}, "type", Text(kTypeNames.at(static_cast<size_t>(question.type))));
  if (question.type == Type::noul) return with(answer, "noul", probabilities[0]);
  Dict shares;
  Dict legend;
  for (size_t index = 0; index < probabilities.size(); ++index) {
    shares.set(question.names[index], probabilities[index]);
    legend.set(question.names[index], Text(question.descriptions[index]));
  }
  if (question.type == Type::choice) {
    answer.set("choice", Text(question.names[likeliest(probabilities)]));
  } else {
    answer.set("score", mean_level(probabilities));
    answer.set("legend", std::move(legend));
  }
  answer.set("probabilities", std::move(shares));
  answer.set("confidence", confidence(probabilities));
  return answer;
}

}  // namespace

SystemOneRequest read_systemone(const Field& body, bool rotates) {
  SystemOneRequest request;
  if (body["state"]) request.state = as_text(body["state"]);
  rotates = body["rotate"].flag(rotates);
  const Field questions = body["questions"];
  const std::vector<std::string> ids = sorted_keys(questions, kMostQuestions);
  if (ids.empty()) refuse({.param = "questions"}, "questions: expected at least one");
  for (const std::string& id : ids) {
    const TypedQuestion& typed = request.questions.emplace_back(read_question(id, questions[id]));
    request.wordings.push_back(wording_of(typed, questions[id], rotates));
  }
  return request;
}

std::string systemone_json(std::span<const TypedQuestion> questions, const Answers& answers) {
  Dict each;
  for (size_t index = 0; index < questions.size(); ++index) {
    each.set(questions[index].id, answer_of(questions[index], answers.probabilities[index]));
  }
  Dict response = with({}, "model", Text("tensai"));
  response.set("answers", std::move(each));
  response.set("usage", with(with({}, "input_tokens", answers.input_tokens), "output_tokens",
                             answers.scored_options));
  return compact_json(response, false);
}

double mean_level(std::span<const double> probabilities) {
  double mean = 0;
  for (size_t level = 0; level < probabilities.size(); ++level) {
    mean += static_cast<double>(level) * probabilities[level];
  }
  return mean;
}

}  // namespace tensai
