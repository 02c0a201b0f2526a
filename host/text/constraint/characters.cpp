#include "host/text/constraint/characters.hpp"

#include <cctype>
#include <string_view>

namespace tensai {
namespace {

using enum Place;

Place if_within(uint8_t byte, uint8_t first, uint8_t last, Place next) {
  return byte >= first && byte <= last ? next : invalid;
}

Place after_first_byte(uint8_t byte) {
  if (byte < 0x20) return byte == '\n' || byte == '\t' || byte == '\r' ? between : invalid;
  if (byte < 0x80) return between;
  if (byte < 0xe0) return if_within(byte, 0xc2, 0xdf, tail1);
  if (byte == 0xe0) return after_e0;
  if (byte == 0xed) return after_ed;
  if (byte < 0xf0) return tail2;
  if (byte == 0xf0) return after_f0;
  return byte == 0xf4 ? after_f4 : if_within(byte, 0xf1, 0xf3, tail3);
}

Place after_hex_digit(Place place, int digit) {
  switch (place) {
    case hex4:
      return digit == 'd' ? after_d : hex3;
    case hex3:
      return hex2;
    case hex2:
      return hex1;
    case hex1:
      return between;
    case after_d:
      return digit < '8' ? hex2 : if_within(digit, '8', 'b', high_hex2);
    case high_hex2:
      return high_hex1;
    case high_hex1:
      return low_backslash;
    case low_d:
      return digit == 'd' ? low_c_to_f : invalid;
    default:
      return if_within(digit, 'c', 'f', hex2);
  }
}

}  // namespace

Place after_raw_byte(Place place, uint8_t byte) {
  switch (place) {
    case between:
      return after_first_byte(byte);
    case tail1:
      return if_within(byte, 0x80, 0xbf, between);
    case tail2:
      return if_within(byte, 0x80, 0xbf, tail1);
    case tail3:
      return if_within(byte, 0x80, 0xbf, tail2);
    case after_e0:
      return if_within(byte, 0xa0, 0xbf, tail1);
    case after_ed:
      return if_within(byte, 0x80, 0x9f, tail1);
    case after_f0:
      return if_within(byte, 0x90, 0xbf, tail2);
    case after_f4:
      return if_within(byte, 0x80, 0x8f, tail2);
    default:
      return invalid;
  }
}

Place after_json_byte(Place place, uint8_t byte) {
  if (byte < 0x20) return invalid;
  if (place == between && byte == '"') return invalid;
  if (place == between && byte == '\\') return escape;
  if (place < escape) return after_raw_byte(place, byte);
  if (place == escape) {
    if (byte == 'u') return hex4;
    constexpr std::string_view kEscapes = R"("\/bfnrt)";
    return !kEscapes.contains(static_cast<char>(byte)) ? invalid : between;
  }
  if (place == low_backslash) return byte == '\\' ? low_u : invalid;
  if (place == low_u) return byte == 'u' ? low_d : invalid;
  return std::isxdigit(byte) != 0 ? after_hex_digit(place, std::tolower(byte)) : invalid;
}

Place after_plain_byte(Place place, uint8_t byte) {
  return byte == '\\' || byte == '<' ? invalid : after_json_byte(place, byte);
}

}  // namespace tensai
