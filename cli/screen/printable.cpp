#include "cli/screen/printable.hpp"

#include <fmt/core.h>

#include <cstdint>

namespace tensai::cli {

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    // Terminals obey U+0080 to U+009F too: U+009B is ESC and [ in one.
    const bool is_high_control =
        byte == 0xC2 && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80;
    if (is_high_control) {
      shown += fmt::format("\\x{:02X}", static_cast<uint8_t>(text[++at]));
    } else if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F) {
      shown += fmt::format("\\x{:02X}", byte);
    } else {
      shown += text[at];
    }
  }
  return shown;
}

std::string printable_reply(std::string text) {
  std::erase(text, '\r');
  return printable(text);
}

}  // namespace tensai::cli
