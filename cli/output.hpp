#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensai::cli {

// Thrown by `print` when nobody reads stdout any longer. It is no failure.
struct OutputClosed {};

// To be called first. Otherwise the next file or socket to be opened would take the place of a
// closed stream, and be read as the prompt or have messages written into it.
void guard_standard_streams();

// To stdout, at once.
void print(std::string_view text);
void print_line(std::string_view text);

// Rows of equally many cells.
using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& table);

// A line to stderr.
void remark(std::string_view text);
// To stderr as they are, escape sequences included. A signal handler may call it.
void draw(std::string_view bytes);

}  // namespace tensai::cli
