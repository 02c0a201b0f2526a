#pragma once

#include "host/text/chat/attempt.hpp"

namespace tensai {

// The kinds of message that templates tend to treat differently.
enum class Turn { kSystem, kDeveloper, kUser, kAnswer, kCall, kResult };

Turn turn_of(const Message& message);

enum class ArgumentsForm { kEither, kString, kMapping };

// Finds out what a template does with a shape of message, by rendering a short made-up dialogue.
// Templates seldom fail on the wrong shape: they drop it, quote it twice or print Python's repr.
class Probe {
 public:
  // `variables` are those of the request at hand, since they can change the answers.
  Probe(const RenderFunction& render, const jinja::Dict& variables);

  bool accepts_variables() const;
  ArgumentsForm arguments_form();
  // Of one message that has so many.
  bool shows_calls(size_t count);
  bool shows_content(Turn turn);
  bool shows_text_parts(Turn turn);
  bool shows_answer_with_empty_calls();
  bool prints_null_content(Turn turn);
  bool shows_reasoning(std::string_view field);
  // These two are false for a template that rejects such a dialogue.
  bool drops_opening(std::span<const Message> instructions);
  bool drops_or_moves_late(const Message& instruction);

 private:
  Message sample(Turn turn);
  // Where the prompt has the text of each of these roles, if a user speaks after them; npos if
  // nowhere. Empty if the prompt lacks that user's text.
  std::vector<size_t> places_of(std::vector<std::string_view> roles) const;
  // The prompt for a dialogue around `message`; empty if the template rejects it.
  std::string prompt_around(const Message& message);
  std::string prompt_for(std::vector<Message> messages, bool add_generation_prompt = true) const;

  const RenderFunction& render_;
  const jinja::Dict& variables_;
  std::optional<ArgumentsForm> arguments_form_;
};

}  // namespace tensai
