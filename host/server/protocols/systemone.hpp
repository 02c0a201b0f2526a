// The typed questions of /v1/systemone and `ask -batch`.
#pragma once

#include "host/inference/ask/ask.hpp"
#include "host/server/http/fields.hpp"

namespace tensai {

struct TypedQuestion {
  enum class Type { noul, choice, score };

  std::string id;
  Type type;
  std::vector<std::string> names;  // of the options
  std::vector<std::string> descriptions;
};

struct SystemOneRequest {
  std::optional<std::string> state;
  std::vector<TypedQuestion> questions;  // in the order of their ids
  std::vector<Question> wordings;        // one for each
};

// `rotates` stands in for a missing `rotate`.
SystemOneRequest read_systemone(const Field& body, bool rotates);

std::string systemone_json(std::span<const TypedQuestion> questions, const Answers& answers);

// The level to expect of a score question.
double mean_level(std::span<const double> probabilities);

}  // namespace tensai
