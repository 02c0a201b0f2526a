#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tensai::cli {

// These control characters stand for escape sequences. If libedit were to bind the sequences, it
// would wait for more after each Escape, which breaks its vi mode.
inline constexpr wchar_t kPasteKey = 0x80;
inline constexpr wchar_t kNewLineKey = 0x81;

// The keys and pastes that come on stdin, which is a terminal. A wait ends at Ctrl-C, if an
// Interrupt exists, and when the terminal is closed.
class Keyboard {
 public:
  // Bytes that are not UTF-8 are passed over.
  std::optional<wchar_t> next_key();
  // After kPasteKey, up to the mark that ends it, with \n for its line ends. One that is past
  // kMostMebibytes may be cut, but is still past it.
  std::string read_paste();

  // Notes that what has come so far was typed ahead, however much came at once.
  void start_line();
  // For terminals that do not mark pastes, after an Enter. If text follows faster than anyone
  // types, this marks all of it as a paste that starts with that line end, and returns true.
  bool mark_burst();

 private:
  // Waits so many milliseconds for more, or without end if that is negative.
  bool fill(int milliseconds);
  // Skips the sequence if it comes next.
  bool take_sequence(std::string_view sequence);
  std::string_view unread() const { return std::string_view(buffer_).substr(position_); }
  void skip(size_t count);

  std::string buffer_;
  size_t position_ = 0;
  size_t typed_ahead_ = 0;  // of the unread bytes
};

}  // namespace tensai::cli
