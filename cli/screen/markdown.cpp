#include "cli/screen/markdown.hpp"

#include <algorithm>
#include <utility>

#include "cli/screen/markdown_table.hpp"

namespace tensai::cli {
namespace {

// These bound the text that is laid out again for each draft.
constexpr size_t kLongestHeld = 4096;
constexpr size_t kMostTableLines = 200;

constexpr std::string_view kBlanks = " \t";
constexpr size_t kCodeIndent = 4;

size_t count_leading(std::string_view text, std::string_view any_of) {
  return std::min(text.find_first_not_of(any_of), text.size());
}

bool has_only(std::string_view text, std::string_view any_of) {
  return count_leading(text, any_of) == text.size();
}

// The marks of the fence that the text opens, or 0.
size_t fence_length(std::string_view text) {
  if (!text.starts_with("```") && !text.starts_with("~~~")) return 0;
  const size_t length = count_leading(text, text.substr(0, 1));
  return text.substr(length).contains('`') ? 0 : length;
}

bool is_rule(std::string_view text) {
  return std::string_view("-*_").contains(text[0]) && std::ranges::count(text, text[0]) >= 3 &&
         has_only(text, std::string(kBlanks) + text[0]);
}

// The bytes of a bullet, or of a number and its full stop, if a space follows. Or else 0.
size_t item_marker_length(std::string_view text) {
  const size_t digits = count_leading(text, "0123456789");
  const std::string_view ends = digits == 0 ? "-*+" : ".)";
  const bool is_item = digits <= 9 && text.size() > digits + 1 && ends.contains(text[digits]) &&
                       kBlanks.contains(text[digits + 1]);
  return is_item ? digits + 1 : 0;
}

}  // namespace

std::string Markdown::add(std::string_view text) {
  std::string out;
  for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    held_ += text.substr(0, end);
    advance(true, out);
  }
  held_ += text;
  advance(false, out);
  return out;
}

std::string Markdown::finish() {
  std::string out;
  if (!held_.empty() || prose_ || is_code_line_) advance(true, out);
  end_table(out);
  return out;
}

std::vector<std::string> Markdown::draft() const {
  if (is_code_line_ || (prose_ && prose_->wrapper.overflows())) return {};
  const std::string rest = Markdown(*this).finish();
  std::vector<std::string> rows;
  for (const std::string_view row : split_rows(rest)) {
    if (row_width(row) <= look_.columns) rows.emplace_back(row);
  }
  return rows;
}

void Markdown::advance(bool is_whole, std::string& out) {
  if (!prose_ && !is_code_line_) {
    if (fence_) {
      start_fenced_line(is_whole, out);
    } else {
      start_line(is_whole, out);
    }
  }
  if (prose_) {
    prose_->wrapper.add(prose_->marks.take(held_, is_whole), out);
    if (is_whole) std::exchange(prose_, {})->wrapper.finish(out);
  } else if (is_code_line_) {
    out += paint(std::exchange(held_, {}), look_.with(0)) + (is_whole ? "\n" : "");
    is_code_line_ = !is_whole;
  }
}

void Markdown::start_fenced_line(bool is_whole, std::string& out) {
  const size_t indent = count_leading(held_, kBlanks);
  const std::string_view rest = std::string_view(held_).substr(indent);
  const size_t marks = count_leading(rest, {&fence_->mark, 1});
  const bool may_close = held_.size() <= kLongestHeld && has_only(rest.substr(marks), kBlanks);
  if (may_close && !is_whole) return;
  if (may_close && marks >= fence_->length && indent < fence_->indent + kCodeIndent) {
    out += paint(rest, look_.with(kFaint)) + '\n';
    fence_.reset();
    held_.clear();
    return;
  }
  held_.erase(0, std::min(indent, fence_->indent));
  is_code_line_ = true;
}

void Markdown::start_line(bool is_whole, std::string& out) {
  const std::string_view head = std::string_view(held_).substr(0, kLongestHeld);
  const bool is_short = held_.size() <= kLongestHeld;
  const size_t indent = count_leading(head, kBlanks);
  const std::string_view rest = head.substr(indent);
  const bool needs_more = has_only(rest, " \t#>-*+_`~.)0123456789") || rest.starts_with('|') ||
                          rest.starts_with("```") || rest.starts_with("~~~");
  if (needs_more && is_short && !is_whole) return;

  const bool is_table_line = is_short && rest.starts_with('|');
  if (!is_table_line || table_.size() == kMostTableLines) end_table(out);
  if (is_short && rest.empty()) {
    owes_blank_row_ = has_started_;
    held_.clear();
    return;
  }
  // Some models start every reply with a space.
  const bool has_stray_space = !has_started_ && head.substr(0, indent) == " ";
  start_block(out);
  const size_t tabs = std::ranges::count(head.substr(0, indent), '\t');
  const size_t columns_of_indent = has_stray_space ? 0 : indent + tabs * (kCodeIndent - 1);
  in_list_ = item_marker_length(rest) != 0 || (in_list_ && indent > 0);
  if (is_table_line) {
    table_.push_back(std::exchange(held_, {}));
  } else if (is_short && fence_length(rest) != 0) {
    fence_ = {rest[0], fence_length(rest), indent};
    out += paint(rest, look_.with(kFaint)) + '\n';
    held_.clear();
  } else if (is_short && is_rule(rest)) {
    out += paint(repeated("─", look_.columns), look_.with(kFaint)) + '\n';
    held_.clear();
  } else if (columns_of_indent >= kCodeIndent && !in_list_) {
    is_code_line_ = true;
  } else {
    start_prose(indent, columns_of_indent);
  }
}

void Markdown::start_prose(size_t indent, size_t columns_of_indent) {
  const std::string_view head = std::string_view(held_).substr(0, kLongestHeld);
  std::string_view rest = head.substr(indent);
  const size_t widest_margin = look_.columns / 2;
  std::string margin(std::min(columns_of_indent, widest_margin), ' ');
  while (rest.starts_with("> ") || rest.starts_with(">> ") || rest == ">") {
    if (row_width(margin) >= widest_margin) break;
    margin += paint("│", look_.with(kFaint)) + ' ';
    rest.remove_prefix(rest.starts_with("> ") ? 2 : 1);
  }
  std::string marker;
  Style style = 0;
  const size_t level = count_leading(rest, "#");
  if (const size_t length = item_marker_length(rest); length != 0) {
    marker = (length == 1 ? "•" : std::string(rest.substr(0, length))) + ' ';
    rest.remove_prefix(length);
  } else if (look_.has_styles && level >= 1 && level <= 6 && rest.substr(level).starts_with(' ')) {
    style = kBold | kHeadingColor | (level == 1 ? kUnderlined : 0);
    rest.remove_prefix(level);
  }
  prose_.emplace(InlineMarks(look_, style),
                 Wrapper(look_.columns, margin + paint(marker, look_.with(0)),
                         margin + std::string(row_width(marker), ' ')));
  held_.erase(0, head.size() - rest.size());
}

void Markdown::end_table(std::string& out) { out += draw_table(std::exchange(table_, {}), look_); }

void Markdown::start_block(std::string& out) {
  if (std::exchange(owes_blank_row_, false)) out += '\n';
  has_started_ = true;
}

}  // namespace tensai::cli
