#pragma once

#include "host/inference/generate/dialogue.hpp"

namespace tensai::cli {

// Streams one reply to stdout. Reasoning is shown between think tags, whatever the model's markers.
// On a terminal, control characters are spelled out.
class ReplyPrinter {
 public:
  explicit ReplyPrinter(bool shows_reasoning) : shows_reasoning_(shows_reasoning) {}

  void add(const ReplyText& text);
  void end_line();

 private:
  bool shows_reasoning_;
  bool in_reasoning_ = false;
};

// Tells the log why the reply was cut, if it was, and what it cost.
void report(const DialogueTurn& turn, const Log& log);

}  // namespace tensai::cli
