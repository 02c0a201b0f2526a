#include "cli/chat/chat_screen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cli/screen/printable.hpp"
#include "cli/terminal.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

// The last column stays free: terminals differ in where the cursor is once it is filled.
size_t text_columns(Stream stream) { return std::max<size_t>(screen_size(stream).columns, 2) - 1; }

Look reply_look(bool is_reasoning) {
  return {text_columns(Stream::out), wants_styles(), is_reasoning ? kFaint : 0};
}

}  // namespace

void ChatScreen::show_activity(std::string text) {
  end_text();
  live_.show(std::move(text));
}

void ChatScreen::tell(std::string_view text) {
  if (!is_screen(Stream::err) || !unicode::is_valid(text)) return tell_as_it_is(text);
  const std::string shown = printable(text);
  const size_t columns = text_columns(Stream::err);
  std::string rows;
  for (const std::string_view line : split_rows(shown)) {
    rows += row_width(line) <= columns ? std::string(line) + '\n' : wrap(StyledText(line), columns);
  }
  if (!rows.empty()) rows.pop_back();
  tell_as_it_is(rows);
}

void ChatScreen::tell_table(const Table& table) {
  size_t width = 0;
  for (const auto& row : table) width = std::max(width, row[0].size() + 2);
  std::string rows;
  for (const auto& row : table) {
    std::string text = printable(row[1].substr(0, unicode::valid_length(row[1])));
    std::ranges::replace(text, '\n', ' ');
    Wrapper wrapper(text_columns(Stream::err), fmt::format("{:{}}", row[0], width),
                    std::string(width, ' '));
    wrapper.add(StyledText(text), rows);
    wrapper.finish(rows);
  }
  rows.pop_back();
  tell_as_it_is(rows);
}

void ChatScreen::recall(const ChatTurn& turn) {
  constexpr size_t kMostBytes = 200;
  const std::string_view asked = turn.front().content;
  std::string_view start = asked.substr(0, std::min(asked.find('\n'), kMostBytes));
  start = start.substr(0, unicode::valid_length(start));
  tell(fmt::format("> {}{}{}", repeated("[picture] ", turn.front().pictures.size()), start,
                   start.size() < asked.size() ? " …" : ""));
  if (turn.back().role == "assistant") write(turn.back().content, false);
  tell("");
}

void ChatScreen::tell_as_it_is(std::string_view text) {
  end_text();
  live_.tell(text);
}

Log ChatScreen::log(bool has_details) {
  Log sinks{.notice = [this](std::string_view text) { tell(text); }};
  if (has_details) sinks.detail = [this](std::string_view text) { tell_as_it_is(text); };
  return sinks;
}

Listener ChatScreen::start_reply(bool shows_reasoning) {
  shows_reasoning_ = shows_reasoning;
  show_activity("Reading");
  return {.on_text = [this](const ReplyText& piece) { add(piece); },
          .wants_stop = Interrupt::happened,
          .on_read =
              [this](size_t read, size_t total) {
                show_activity(fmt::format("Reading: {} of {} tokens", read, total));
              }};
}

void ChatScreen::rest() {
  live_.hide();
  end_text();
}

void ChatScreen::add(const ReplyText& piece) {
  if (!piece.reasoning.empty()) {
    if (shows_reasoning_) {
      write(piece.reasoning, true);
    } else {
      show_activity("Thinking");
    }
  }
  if (!piece.answer.empty()) write(piece.answer, false);
}

void ChatScreen::write(std::string_view text, bool is_reasoning) {
  live_.hide();
  if (!is_screen(Stream::out)) {
    if (!printer_) printer_.emplace(true);
    printer_->add(is_reasoning ? ReplyText{std::string(text)} : ReplyText{"", std::string(text)});
    return;
  }
  if (markdown_ && in_reasoning_ != is_reasoning) end_text();
  if (!markdown_) {
    const Look look = reply_look(is_reasoning);
    markdown_.emplace(look);
    in_reasoning_ = is_reasoning;
    if (is_reasoning) print_line(paint("<think>", look.with(0)));
  }
  markdown_->set_columns(text_columns(Stream::out));
  std::string settled = markdown_->add(printable_reply(std::string(text)));
  replace_draft(std::move(settled), markdown_->draft());
}

void ChatScreen::end_text() {
  if (printer_) std::exchange(printer_, {})->end_line();
  if (!markdown_) return;
  std::string rest = std::exchange(markdown_, {})->finish();
  if (in_reasoning_) rest += paint("</think>", reply_look(true).with(0)) + "\n\n";
  replace_draft(std::move(rest), {});
}

void ChatScreen::replace_draft(std::string settled, std::vector<std::string> draft) {
  // Rows that have scrolled off the screen could not be erased.
  const size_t most = std::max<size_t>(screen_size(Stream::out).rows, 2) - 1;
  if (draft.size() > most) draft.erase(draft.begin(), draft.end() - static_cast<ptrdiff_t>(most));
  const std::string shown = fmt::to_string(fmt::join(draft_, "\n"));
  const size_t shown_rows = std::exchange(draft_, std::move(draft)).size();
  const std::string wanted = std::move(settled) + fmt::to_string(fmt::join(draft_, "\n"));
  if (wanted.starts_with(shown)) {
    print(std::string_view(wanted).substr(shown.size()));
    return;
  }
  // Row by row, since tmux takes one erasure from the top of the screen for a reason to scroll.
  print("\r\x1b[K" + repeated("\x1b[A\x1b[K", shown_rows - 1) + wanted);
}

}  // namespace tensai::cli
