#include "cli/screen/markdown_table.hpp"

#include <algorithm>
#include <numeric>

#include "cli/screen/inline_marks.hpp"
#include "cli/screen/wrapper.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

constexpr size_t kBorderWidth = 3;

using Cells = std::vector<StyledText>;

std::vector<std::string> split_cells(std::string_view line) {
  line = unicode::trim_end(unicode::trim_start(line)).substr(1);
  const bool has_paired_ticks = std::ranges::count(line, '`') % 2 == 0;
  std::vector<std::string> cells(1);
  bool in_code = false;
  for (const char byte : line) {
    if (byte == '`') in_code = has_paired_ticks && !in_code;
    if (byte == '|' && cells.back().ends_with('\\')) {
      cells.back().back() = byte;
    } else if (byte == '|' && !in_code) {
      cells.emplace_back();
    } else {
      cells.back() += byte;
    }
  }
  if (cells.size() > 1 && cells.back().empty()) cells.pop_back();
  for (std::string& cell : cells) cell = std::string(unicode::trim_end(unicode::trim_start(cell)));
  return cells;
}

size_t widest_row(const StyledText& cell, size_t columns) {
  const std::string rows = wrap(cell, columns);
  size_t widest = 0;
  for (const std::string_view row : split_rows(rows)) widest = std::max(widest, row_width(row));
  return widest;
}

// The widest columns give way first. Empty if they cannot fit.
std::vector<size_t> column_widths(std::span<const Cells> rows, size_t room) {
  const size_t count = rows[0].size();
  std::vector<size_t> least(count, 1);
  std::vector<size_t> wanted(count, 1);
  for (const Cells& row : rows) {
    for (size_t column = 0; column < count; ++column) {
      least[column] = std::max(least[column], widest_row(row[column], 1));
      wanted[column] = std::max(wanted[column], widest_row(row[column], SIZE_MAX));
    }
  }
  std::vector<size_t> widths(count);
  for (size_t most = room; most > 0; --most) {
    for (size_t column = 0; column < count; ++column)
      widths[column] = std::max(least[column], std::min(wanted[column], most));
    if (std::reduce(widths.begin(), widths.end(), (count - 1) * kBorderWidth) <= room)
      return widths;
  }
  return {};
}

// `rule` is the cell's part of the table's second line, whose colons align it.
std::string aligned(std::string_view row, size_t width, std::string_view rule) {
  const size_t spare = width - std::min(width, row_width(row));
  const size_t before = !rule.ends_with(':') ? 0 : rule.starts_with(':') ? spare / 2 : spare;
  return std::string(before, ' ').append(row).append(spare - before, ' ');
}

std::string draw_cells(const Cells& cells, std::span<const size_t> widths,
                       std::span<const std::string> rules, const Look& look) {
  std::vector<std::vector<std::string>> wrapped;
  size_t height = 0;
  for (size_t column = 0; column < cells.size(); ++column) {
    const std::string text = wrap(cells[column], widths[column]);
    const std::vector<std::string_view> rows = split_rows(text);
    wrapped.emplace_back(rows.begin(), rows.end());
    height = std::max(height, rows.size());
  }
  std::string drawn;
  for (size_t row = 0; row < height; ++row) {
    for (size_t column = 0; column < cells.size(); ++column) {
      wrapped[column].resize(height);
      if (column > 0) drawn += ' ' + paint("│", look.with(kFaint)) + ' ';
      drawn += aligned(wrapped[column][row], widths[column], rules[column]);
    }
    while (drawn.ends_with(' ')) drawn.pop_back();
    drawn += '\n';
  }
  return drawn;
}

std::string draw_as_lists(std::span<const Cells> rows, const Look& look) {
  std::string drawn;
  for (const Cells& row : rows.subspan(1)) {
    if (!drawn.empty()) drawn += '\n';
    for (size_t column = 0; column < row.size(); ++column) {
      StyledText line = rows[0][column];
      if (!line.empty()) line.add(": ", look.with(0));
      line.add(row[column]);
      if (!line.empty()) drawn += wrap(line, look.columns);
    }
  }
  return drawn;
}

}  // namespace

std::string draw_table(std::span<const std::string> lines, const Look& look) {
  std::string drawn;
  if (lines.size() < 3 || !lines[1].contains('-') ||
      lines[1].find_first_not_of("|-: \t") != std::string::npos) {
    for (const std::string& line : lines) drawn += wrap(read_marks(line, look, 0), look.columns);
    return drawn;
  }
  std::vector<Cells> rows;
  for (const std::string& line : lines) {
    if (&line == &lines[1]) continue;
    const Style style = rows.empty() ? kBold : 0;
    rows.emplace_back();
    for (const std::string& cell : split_cells(line))
      rows.back().push_back(read_marks(cell, look, style));
  }
  const size_t count = std::ranges::max(rows, {}, &Cells::size).size();
  for (Cells& row : rows) row.resize(count);
  std::vector<std::string> rules = split_cells(lines[1]);
  rules.resize(count);

  const std::vector<size_t> widths = column_widths(rows, look.columns);
  if (widths.empty()) return draw_as_lists(rows, look);
  std::string rule;
  for (const size_t width : widths) rule += (rule.empty() ? "" : "─┼─") + repeated("─", width);
  for (const Cells& row : rows) {
    drawn += draw_cells(row, widths, rules, look);
    if (&row == &rows.front()) drawn += paint(rule, look.with(kFaint)) + '\n';
  }
  return drawn;
}

}  // namespace tensai::cli
