#include "cli/reply_printer.hpp"

#include <utility>

#include "cli/output.hpp"

namespace tensai::cli {

void ReplyPrinter::add(const ReplyText& text) {
  if (shows_reasoning_ && !text.reasoning.empty()) {
    print((std::exchange(in_reasoning_, true) ? "" : "<think>\n") + text.reasoning);
  }
  if (!text.answer.empty()) {
    print((std::exchange(in_reasoning_, false) ? "\n</think>\n\n" : "") + text.answer);
  }
}

void ReplyPrinter::end_line() { print_line(in_reasoning_ ? "\n</think>" : ""); }

void report(const DialogueTurn& turn, const Log& log) {
  if (const std::string cut = describe_cut(turn.rounds.back()); !cut.empty()) log.notice(cut);
  for (const Generated& round : turn.rounds) log.detail(describe_cost(round));
}

}  // namespace tensai::cli
