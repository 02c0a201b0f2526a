#pragma once

#include <histedit.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>

namespace tensai::cli {

// While one exists, Ctrl-C is noted and does not end the program.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  // Since the latest one was made.
  static bool happened();

 private:
  struct sigaction before_{};
};

// Reads stdin, which is a terminal, with editing and history. It draws on stderr.
class LineEditor {
 public:
  LineEditor();

  // Without its end; nothing after Ctrl-D. Ctrl-C abandons a line, which then comes back empty.
  std::optional<std::string> read_line();

 private:
  std::unique_ptr<History, void (*)(History*)> history_;
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_;
};

}  // namespace tensai::cli
