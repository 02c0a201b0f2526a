#pragma once

#include <array>
#include <csignal>
#include <cstddef>

namespace tensai::cli {

enum class Stream { in, out, err };

bool is_terminal(Stream stream);
// A terminal that follows escape sequences.
bool is_screen(Stream stream);
// False if NO_COLOR says so.
bool wants_styles();

struct ScreenSize {
  size_t columns = 80;
  size_t rows = 24;

  bool operator==(const ScreenSize&) const = default;
};

ScreenSize screen_size(Stream stream);

// While one exists, Ctrl-C is noted and does not end the program.
class Interrupt {
 public:
  // For work that may not look for a long time, a second Ctrl-C can end the program.
  enum class Second { is_noted, ends_program };

  explicit Interrupt(Second second = Second::is_noted);
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  // Since the latest one was made.
  static bool happened();

 private:
  struct sigaction before_{};
};

// While one exists, the terminal may mark what is pasted, and stdin's modes may change. Both are
// put back at its end, and when a signal ends or suspends the program. libedit's own handlers would
// pass each signal on to the whole process group.
class BorrowedTerminal {
 public:
  BorrowedTerminal();
  BorrowedTerminal(const BorrowedTerminal&) = delete;
  BorrowedTerminal& operator=(const BorrowedTerminal&) = delete;
  ~BorrowedTerminal();

  void ask_to_mark_pastes();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGABRT, SIGSEGV};

  std::array<struct sigaction, kSignals.size()> before_{};
};

}  // namespace tensai::cli
