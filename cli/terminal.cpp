#include "cli/terminal.hpp"

#include <atomic>
#include <cerrno>
#include <clocale>
#include <cstdio>

#include "cli/output.hpp"
#include "host/support/fail.hpp"

namespace tensai::cli {
namespace {

constexpr int kHistoryLines = 1000;

std::atomic<bool> interrupted;

EditLine* start_editor() {
  // Prompts are UTF-8 whatever the locale, and in the plain C one libedit drops all but ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  return el_init("tensai-host", stdin, stderr, stderr);
}

}  // namespace

Interrupt::Interrupt() {
  interrupted = false;
  struct sigaction action{};  // Without SA_RESTART, so that a wait for a key ends.
  action.sa_handler = [](int) { interrupted = true; };
  sigaction(SIGINT, &action, &before_);
}

Interrupt::~Interrupt() { sigaction(SIGINT, &before_, nullptr); }

bool Interrupt::happened() { return interrupted; }

LineEditor::LineEditor() : history_(history_init(), history_end), editor_(start_editor(), el_end) {
  if (!history_ || !editor_) fail("cannot start the line editor");
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kHistoryLines);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  el_set(editor_.get(), EL_EDITOR, "emacs");
  el_set(editor_.get(), EL_SIGNAL, 1);
  el_set(editor_.get(), EL_PROMPT, +[](EditLine*) { return "> "; });
  el_source(editor_.get(), nullptr);
}

std::optional<std::string> LineEditor::read_line() {
  int length = 0;
  const char* typed = el_gets(editor_.get(), &length);
  if (typed == nullptr) {
    const bool abandoned = length < 0 && errno == EINTR;
    remark("");
    return abandoned ? std::optional<std::string>("") : std::nullopt;
  }
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  if (HistEvent event; !line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
  return line;
}

}  // namespace tensai::cli
