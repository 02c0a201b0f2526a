#include "cli/terminal.hpp"

#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <clocale>
#include <cstdio>

#include "cli/output.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::cli {
namespace {

constexpr int kHistoryLines = 1000;

std::atomic<bool> interrupted;
termios usual_modes;

// Takes the signal's default action with the terminal in its usual modes.
void leave_editing(int number) {
  const int error = errno;
  termios editing_modes{};
  tcgetattr(STDIN_FILENO, &editing_modes);
  tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
  const struct sigaction by_default{};
  struct sigaction own{};
  sigaction(number, &by_default, &own);
  raise(number);
  // After Ctrl-Z, it goes on here.
  sigaction(number, &own, nullptr);
  tcsetattr(STDIN_FILENO, TCSANOW, &editing_modes);
  errno = error;
}

// In place of libedit's handlers, which pass each signal on to the whole process group.
class EditingSignals {
 public:
  EditingSignals() {
    tcgetattr(STDIN_FILENO, &usual_modes);
    struct sigaction action{};
    action.sa_handler = leave_editing;
    action.sa_flags = SA_RESTART | SA_NODEFER;
    for (size_t index = 0; index < kSignals.size(); ++index) {
      sigaction(kSignals[index], nullptr, &before_[index]);
      if (before_[index].sa_handler == SIG_DFL) sigaction(kSignals[index], &action, nullptr);
    }
  }
  EditingSignals(const EditingSignals&) = delete;
  EditingSignals& operator=(const EditingSignals&) = delete;
  ~EditingSignals() {
    for (size_t index = 0; index < kSignals.size(); ++index) {
      sigaction(kSignals[index], &before_[index], nullptr);
    }
  }

 private:
  static constexpr std::array kSignals{SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};

  std::array<struct sigaction, kSignals.size()> before_{};
};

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
  el_set(editor_.get(), EL_PROMPT, +[](EditLine*) { return "> "; });
  el_source(editor_.get(), nullptr);
}

std::optional<std::string> LineEditor::read_line() {
  const EditingSignals signals;
  // libedit would show its prompt first, and the terminal would echo and hold a quick key itself.
  el_set(editor_.get(), EL_PREP_TERM, 1);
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
