#include "cli/reply_printer.hpp"

#include <utility>

#include "cli/output.hpp"
#include "cli/screen/printable.hpp"
#include "cli/terminal.hpp"

namespace tensai::cli {
namespace {

void print_reply(const std::string& text) {
  static const bool kIsShown = is_terminal(Stream::out);
  print(kIsShown ? printable_reply(text) : text);
}

}  // namespace

void ReplyPrinter::add(const ReplyText& text) {
  if (shows_reasoning_ && !text.reasoning.empty()) {
    print_reply((std::exchange(in_reasoning_, true) ? "" : "<think>\n") + text.reasoning);
  }
  if (!text.answer.empty()) {
    print_reply((std::exchange(in_reasoning_, false) ? "\n</think>\n\n" : "") + text.answer);
  }
}

void ReplyPrinter::end_line() { print_line(in_reasoning_ ? "\n</think>" : ""); }

void report(const DialogueTurn& turn, const Log& log) {
  if (const std::string cut = describe_cut(turn.rounds.back()); !cut.empty()) log.notice(cut);
  for (const Generated& round : turn.rounds) log.detail(describe_cost(round));
}

}  // namespace tensai::cli
