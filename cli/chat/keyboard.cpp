#include "cli/chat/keyboard.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "cli/input.hpp"
#include "cli/terminal.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

constexpr std::string_view kPasteStart = "\x1b[200~";
constexpr std::string_view kPasteEnd = "\x1b[201~";
// Alt-Enter, and the two ways in which terminals spell Shift-Enter.
constexpr std::array kNewLineSequences{"\x1b\r", "\x1b\n", "\x1b[13;2u", "\x1b[27;2;13~"};
// For the rest of a character or a sequence.
constexpr int kPatienceMilliseconds = 100;
constexpr size_t kLongestPaste = kMostMebibytes << 20;

}  // namespace

std::optional<wchar_t> Keyboard::next_key() {
  while (!Interrupt::happened() && (!unread().empty() || fill(-1))) {
    if (take_sequence(kPasteStart)) return kPasteKey;
    for (const std::string_view sequence : kNewLineSequences) {
      if (take_sequence(sequence)) return kNewLineKey;
    }
    const std::string_view key = unicode::first_character(unread());
    if (unicode::is_valid(key)) {
      const int32_t point = unicode::code_point(key);
      skip(unread().starts_with("\r\n") ? 2 : key.size());
      if (point != kPasteKey && point != kNewLineKey) return point;
    } else if (key.size() < unread().size() || !fill(kPatienceMilliseconds)) {
      skip(1);
    }
  }
  skip(unread().size());
  return std::nullopt;
}

std::string Keyboard::read_paste() {
  std::string text;
  const auto take = [&](size_t count) {
    // Twice the limit, since each line end may have two bytes.
    if (text.size() <= 2 * kLongestPaste) text += unread().substr(0, count);
    skip(count);
  };
  while (!unread().contains(kPasteEnd)) {
    take(unread().size() - std::min(unread().size(), kPasteEnd.size()));
    if (!fill(-1)) return "";
  }
  take(unread().find(kPasteEnd));
  skip(kPasteEnd.size());
  return with_plain_line_ends(std::move(text));
}

void Keyboard::start_line() {
  fill(0);
  typed_ahead_ = unread().size();
}

bool Keyboard::mark_burst() {
  constexpr int kGapMilliseconds = 15;
  if (typed_ahead_ > 0 || (unread().empty() && !fill(kGapMilliseconds))) return false;
  const auto is_text = [](char byte) {
    return (static_cast<uint8_t>(byte) >= ' ' && byte != 0x7F) ||
           std::string_view("\t\r\n").contains(byte);
  };
  if (!std::ranges::all_of(unread(), is_text)) return false;
  while (unread().size() <= kLongestPaste && fill(kGapMilliseconds)) {
  }
  const bool ends_line = unread().ends_with('\r') || unread().ends_with('\n');
  buffer_.insert(position_, std::string(kPasteStart) + '\n');
  buffer_.append(kPasteEnd).append(ends_line ? "\r" : "");
  return true;
}

bool Keyboard::fill(int milliseconds) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  while (!Interrupt::happened()) {
    const int ready = poll(&input, 1, milliseconds);
    if (ready < 0 && errno == EINTR) continue;
    std::array<char, 4096> block;
    const ssize_t count = ready > 0 ? ::read(STDIN_FILENO, block.data(), block.size()) : 0;
    if (count <= 0) break;
    buffer_.erase(0, std::exchange(position_, 0)).append(block.data(), count);
    return true;
  }
  return false;
}

bool Keyboard::take_sequence(std::string_view sequence) {
  while (!unread().starts_with(sequence)) {
    // After a lone Escape, only the first sequence that is tried waits.
    const bool waits = unread().size() > 1 || sequence == kPasteStart;
    if (!sequence.starts_with(unread()) || !waits || !fill(kPatienceMilliseconds)) return false;
  }
  skip(sequence.size());
  return true;
}

void Keyboard::skip(size_t count) {
  position_ += count;
  typed_ahead_ -= std::min(typed_ahead_, count);
}

}  // namespace tensai::cli
