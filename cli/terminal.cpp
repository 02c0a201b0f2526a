#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "cli/output.hpp"

namespace tensai::cli {
namespace {

std::atomic<bool> interrupted;
termios usual_modes;
bool can_mark_pastes = false;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void mark_pastes(bool marks) {
  if (can_mark_pastes) draw(marks ? "\x1b[?2004h" : "\x1b[?2004l");
}

void give_terminal_back() {
  mark_pastes(false);
  tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
}

// Takes the signal's default action with the terminal in its usual modes.
void leave_terminal(int number) {
  const int error = errno;
  termios own_modes{};
  tcgetattr(STDIN_FILENO, &own_modes);
  give_terminal_back();
  const struct sigaction by_default{};
  struct sigaction own{};
  sigaction(number, &by_default, &own);
  raise(number);
  // After Ctrl-Z, it goes on here.
  sigaction(number, &own, nullptr);
  tcsetattr(STDIN_FILENO, TCSANOW, &own_modes);
  mark_pastes(true);
  errno = error;
}

void note_interrupt(int /*number*/) { interrupted = true; }

void note_interrupt_or_leave(int number) {
  if (interrupted.exchange(true)) leave_terminal(number);
  const int error = errno;
  draw("\nThis stops after the current step. Another Ctrl-C ends the program.\n");
  errno = error;
}

}  // namespace

bool is_terminal(Stream stream) { return isatty(std::to_underlying(stream)) != 0; }

bool is_screen(Stream stream) { return is_terminal(stream) && variable("TERM") != "dumb"; }

bool wants_styles() { return variable("NO_COLOR").empty(); }

ScreenSize screen_size(Stream stream) {
  winsize window{};
  ioctl(std::to_underlying(stream), TIOCGWINSZ, &window);
  if (window.ws_col == 0 || window.ws_row == 0) return {};
  return {window.ws_col, window.ws_row};
}

Interrupt::Interrupt(Second second) {
  interrupted = false;
  struct sigaction action{};  // Without SA_RESTART, a wait for a key ends.
  action.sa_handler = second == Second::is_noted ? note_interrupt : note_interrupt_or_leave;
  if (second == Second::ends_program) action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(SIGINT, &action, &before_);
}

Interrupt::~Interrupt() { sigaction(SIGINT, &before_, nullptr); }

bool Interrupt::happened() { return interrupted; }

BorrowedTerminal::BorrowedTerminal() {
  tcgetattr(STDIN_FILENO, &usual_modes);
  struct sigaction action{};
  action.sa_handler = leave_terminal;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  for (size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], nullptr, &before_[index]);
    if (before_[index].sa_handler == SIG_DFL) sigaction(kSignals[index], &action, nullptr);
  }
}

void BorrowedTerminal::ask_to_mark_pastes() {
  can_mark_pastes = is_screen(Stream::err);
  mark_pastes(true);
}

BorrowedTerminal::~BorrowedTerminal() {
  give_terminal_back();
  for (size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], &before_[index], nullptr);
  }
}

}  // namespace tensai::cli
