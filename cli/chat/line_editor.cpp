#include "cli/chat/line_editor.hpp"

#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <utility>

#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/screen/printable.hpp"
#include "cli/screen/wrapper.hpp"
#include "host/core/support/fail.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

constexpr int kHistoryLines = 1000;
constexpr std::string_view kQuotes = R"(""")";
// No keyboard sends these. One key's function can reach another only by pushing its keys.
constexpr const wchar_t* kOlderKey = L"\x82";
constexpr const wchar_t* kNewerKey = L"\x83";

EditLine* start_editor() {
  // Prompts are UTF-8 whatever the locale, and in the plain C one libedit drops all but ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  return el_init("tensai-host", stdin, stderr, stderr);
}

LineEditor& owner_of(EditLine* editor) {
  void* owner = nullptr;
  el_get(editor, EL_CLIENTDATA, &owner);
  return *static_cast<LineEditor*>(owner);
}

std::string to_utf8(const wchar_t* first, const wchar_t* end) {
  std::string text;
  for (; first != end; ++first) unicode::append(text, *first);
  return text;
}

// Quotes open a message, or a command's text.
size_t opening_quotes(std::string_view line) {
  if (line.starts_with(kQuotes)) return 0;
  const size_t found = line.find(kQuotes);
  return line.starts_with('/') && found != line.npos && line[found - 1] == ' ' ? found : line.npos;
}

// libedit cannot edit more than a screen. Pasted quotes must neither open nor close a message.
bool can_be_edited(std::string_view before, std::string_view paste, ScreenSize size) {
  const size_t room = size.rows / 2;
  if (paste.size() > room * size.columns || paste.contains(kQuotes) || !unicode::is_valid(paste) ||
      printable(paste) != paste) {
    return false;
  }
  const std::string all = printable(before).append(paste);
  size_t rows = 0;
  for (const std::string_view row : split_rows(all)) rows += row_width(row) / size.columns + 1;
  return rows <= room;
}

void check_typed(std::string_view text) {
  if (text.size() > kMostMebibytes << 20) fail("the paste has more than {} MiB", kMostMebibytes);
  check_text(text, "the paste");
  if (text.contains('\0')) fail("the paste has a zero byte, so it is not text");
}

}  // namespace

LineEditor::LineEditor(Completer complete)
    : complete_(std::move(complete)),
      history_(history_init(), history_end),
      editor_(start_editor(), el_end),
      size_(screen_size(Stream::in)) {
  if (!history_ || !editor_) fail("cannot start the line editor");
  EditLine* const editor = editor_.get();
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kHistoryLines);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_EDITOR, "emacs");
  el_set(
      editor, EL_PROMPT, +[](EditLine* of) { return owner_of(of).is_continued_ ? "... " : "> "; });
  el_set(editor, EL_GETCFN, +[](EditLine* of, wchar_t* key) { return owner_of(of).give_key(key); });
  bind_keys();
  int is_editing = 0;
  el_get(editor, EL_EDITMODE, &is_editing);
  edits_ = is_editing != 0 && is_terminal(Stream::err);
  if (!edits_) return;
  terminal_.ask_to_mark_pastes();
  // -d is for editing, where libedit would swap \r and \n, and -x for the time between.
  el_set(editor, EL_SETTY, "-d", "-icrnl", "-inlcr", nullptr);
  el_set(editor, EL_SETTY, "-x", "-icrnl", "-icanon", "-echo", "-iexten", nullptr);
}

template <LineEditor::KeyFunction function>
void LineEditor::define(const wchar_t* name) {
  el_wset(
      editor_.get(), EL_ADDFN, name, name,
      +[](EditLine* of, wint_t) { return (owner_of(of).*function)(); });
}

void LineEditor::bind(std::initializer_list<const char*> keys, const char* name) {
  for (const char* key : keys) el_set(editor_.get(), EL_BIND, key, name, nullptr);
}

void LineEditor::bind_own(wchar_t key, const char* name) {
  const std::string octal = fmt::format("\\{:o}", static_cast<unsigned>(key));
  bind({octal.c_str()}, name);
  el_set(editor_.get(), EL_BIND, "-a", octal.c_str(), name, nullptr);  // for vi's command mode
}

void LineEditor::bind_keys() {
  define<&LineEditor::insert_paste>(L"chat-paste");
  define<&LineEditor::insert_line_end>(L"chat-line-end");
  define<&LineEditor::complete>(L"chat-complete");
  define<&LineEditor::go_up>(L"chat-up");
  define<&LineEditor::go_down>(L"chat-down");
  bind({"\x1b[A", "\x1bOA", "^P"}, "chat-up");
  bind({"\x1b[B", "\x1bOB", "^N"}, "chat-down");
  bind({"\x1b[1;5D", "\x1b[1;3D"}, "ed-prev-word");
  bind({"\x1b[1;5C", "\x1b[1;3C"}, "em-next-word");
  bind({"\x1b[1~"}, "ed-move-to-beg");
  bind({"\x1b[4~"}, "ed-move-to-end");
  bind({"\x1b[3~"}, "ed-delete-next-char");
  bind({"^W"}, "ed-delete-prev-word");
  bind({"^R"}, "em-inc-search-prev");
  el_source(editor_.get(), nullptr);
  // These come after ~/.editrc, where `bind -v` or `bind -e` undoes all before it.
  bind({"\t"}, "chat-complete");
  bind_own(kPasteKey, "chat-paste");
  bind_own(kNewLineKey, "chat-line-end");
  bind_own(*kOlderKey, "ed-prev-history");
  bind_own(*kNewerKey, "ed-next-history");
}

std::optional<Typed> LineEditor::read_message() {
  const Interrupt abandoning;
  std::optional<std::string> line = read_line(false);
  const size_t opening = line ? opening_quotes(*line) : std::string::npos;
  if (opening != std::string::npos) {
    std::string quoted = line->substr(opening + kQuotes.size());
    while (!unicode::trim_end(quoted).ends_with(kQuotes)) {
      const std::optional<std::string> more = read_line(true);
      if (!more) return Typed();
      quoted += '\n' + *more;
    }
    quoted.resize(quoted.rfind(kQuotes));
    *line = line->substr(0, opening) + quoted.substr(quoted.starts_with('\n') ? 1 : 0);
  }
  if (!line) return Interrupt::happened() ? std::optional(Typed()) : std::nullopt;
  Typed typed{pastes_.expand(*line), opening == 0};
  while (typed.text.ends_with('\n')) typed.text.pop_back();
  check_typed(typed.text);
  return typed;
}

std::optional<std::string> LineEditor::read_line(bool is_continued) {
  is_continued_ = is_continued;
  history_steps_ = 0;
  if (edits_) keyboard_.start_line();
  int length = 0;
  const char* typed = el_gets(editor_.get(), &length);
  if (typed == nullptr) {
    // Below the cursor there may be more rows of what was abandoned.
    draw(is_screen(Stream::err) && Interrupt::happened() ? "\n\x1b[J\n" : "\n");
    return std::nullopt;
  }
  std::string line = typed;
  if (line.ends_with('\n')) line.pop_back();
  if (HistEvent event; !line.empty()) history(history_.get(), &event, H_ENTER, line.c_str());
  return line;
}

int LineEditor::give_key(wchar_t* key) {
  std::optional<wchar_t> next = keyboard_.next_key();
  if (edits_ && (next == L'\r' || next == L'\n') && !is_continued_) {
    const std::string line = text_before_cursor();
    if (!line.starts_with('/') && !line.starts_with(kQuotes) && keyboard_.mark_burst())
      next = keyboard_.next_key();
  }
  if (!next) return 0;
  if (const ScreenSize now = screen_size(Stream::in); std::exchange(size_, now) != now)
    el_resize(editor_.get());
  if (*next == L'\x7f' || *next == L'\b') {
    // A label goes as a whole. The key itself takes its last character.
    const size_t label = pastes_.label_at_end(text_before_cursor());
    if (label > 0) el_deletestr(editor_.get(), static_cast<int>(label - 1));
  }
  if (*next == kPasteKey) paste_ = keyboard_.read_paste();
  *key = *next;
  return 1;
}

std::string LineEditor::text_before_cursor() const {
  const LineInfoW* line = el_wline(editor_.get());
  return to_utf8(line->buffer, line->cursor);
}

void LineEditor::insert(std::string_view text) {
  el_insertstr(editor_.get(), std::string(text).c_str());
}

unsigned char LineEditor::insert_paste() {
  std::string paste = std::exchange(paste_, {});
  const LineInfoW* line = el_wline(editor_.get());
  const bool is_shown = can_be_edited(to_utf8(line->buffer, line->lastchar), paste, size_);
  if (!paste.empty()) insert(is_shown ? paste : pastes_.add(std::move(paste)));
  return CC_REFRESH;
}

unsigned char LineEditor::insert_line_end() {
  insert("\n");
  return CC_REFRESH;
}

unsigned char LineEditor::complete() {
  const std::string start = text_before_cursor();
  if (is_continued_ || !start.starts_with('/') || start.contains('\n')) {
    insert("\t");
    return CC_REFRESH;
  }
  std::vector<std::string> lines;
  try {
    lines = complete_(start);
  } catch (const std::exception&) {
    // A folder that cannot be read offers nothing, and nothing may be thrown through libedit.
    return CC_REFRESH_BEEP;
  }
  if (lines.empty()) return CC_REFRESH_BEEP;
  std::string_view common = lines.front();
  for (const std::string& line : lines)
    common = {common.begin(), std::ranges::mismatch(common, line).in1};
  common = common.substr(0, unicode::valid_length(common));
  if (common.size() > start.size() || lines.size() == 1) {
    insert(common.substr(start.size()));
    return CC_REFRESH;
  }
  StyledText choices;
  const size_t word = start.contains(' ') ? start.find_last_of(" /") + 1 : 0;
  for (const std::string& line : lines) choices.add(printable(line.substr(word)) + "  ", 0);
  draw('\n' + wrap(choices, size_.columns));
  return CC_REDISPLAY;
}

unsigned char LineEditor::go_up() {
  const LineInfoW* line = el_wline(editor_.get());
  const std::wstring_view before(line->buffer, line->cursor);
  const size_t end = before.rfind(L'\n');
  if (end == before.npos) {
    HistEvent size;
    history(history_.get(), &size, H_GETSIZE);
    if (history_steps_ == size.num) return CC_REFRESH_BEEP;
    ++history_steps_;
    el_wpush(editor_.get(), kOlderKey);
    return CC_NORM;
  }
  const size_t start = before.substr(0, end).rfind(L'\n') + 1;
  const size_t column = std::min(before.size() - end - 1, end - start);
  el_cursor(editor_.get(), -static_cast<int>(before.size() - start - column));
  return CC_CURSOR;
}

unsigned char LineEditor::go_down() {
  const LineInfoW* line = el_wline(editor_.get());
  const std::wstring_view before(line->buffer, line->cursor);
  const std::wstring_view after(line->cursor, line->lastchar);
  const size_t start = after.find(L'\n') + 1;
  if (start == 0) {
    // Past the newest line, libedit would erase what has been typed.
    if (history_steps_ == 0) return CC_REFRESH_BEEP;
    --history_steps_;
    el_wpush(editor_.get(), kNewerKey);
    return CC_NORM;
  }
  const size_t length = std::min(after.find(L'\n', start), after.size()) - start;
  const size_t column = std::min(before.size() - (before.rfind(L'\n') + 1), length);
  el_cursor(editor_.get(), static_cast<int>(start + column));
  return CC_CURSOR;
}

}  // namespace tensai::cli
