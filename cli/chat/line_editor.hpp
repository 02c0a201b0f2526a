#pragma once

#include <functional>
#include <memory>

#include "cli/chat/keyboard.hpp"
#include "cli/chat/pastes.hpp"
#include "cli/terminal.hpp"

struct editline;
struct history;

namespace tensai::cli {

struct Typed {
  std::string text;
  bool is_quoted = false;  // as a whole, so that it is no command
};

// Reads stdin, which is a terminal, with editing and history. It draws on stderr. For as long as it
// exists, keys and pastes wait unseen for the next message, and do not mix with a reply.
class LineEditor {
 public:
  // From the start of a command to each way in which it may go on, as a whole line.
  using Completer = std::function<std::vector<std::string>(std::string_view)>;

  explicit LineEditor(Completer complete);

  // One line, or all those between """ and """. Nothing after Ctrl-D. Ctrl-C abandons a message,
  // which then comes back empty. Fails if a paste is not text.
  std::optional<Typed> read_message();

 private:
  // The functions that are bound to keys return libedit's CC_ codes.
  using KeyFunction = unsigned char (LineEditor::*)();
  template <KeyFunction function>
  void define(const wchar_t* name);
  void bind(std::initializer_list<const char*> keys, const char* name);
  void bind_own(wchar_t key, const char* name);
  void bind_keys();

  std::optional<std::string> read_line(bool is_continued);
  int give_key(wchar_t* key);
  std::string text_before_cursor() const;
  void insert(std::string_view text);

  unsigned char insert_paste();
  unsigned char insert_line_end();
  unsigned char complete();
  unsigned char go_up();
  unsigned char go_down();

  Completer complete_;
  BorrowedTerminal terminal_;
  Keyboard keyboard_;
  Pastes pastes_;
  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  ScreenSize size_;
  bool edits_ = false;  // or else the terminal collects each line itself
  bool is_continued_ = false;
  int history_steps_ = 0;  // back from the line that is being typed
  std::string paste_;      // that the latest kPasteKey stands for
};

}  // namespace tensai::cli
