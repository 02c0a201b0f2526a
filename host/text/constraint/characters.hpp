// Reads text a byte at a time, allowing only valid UTF-8 and valid JSON escapes.
#pragma once

#include <cstdint>

namespace tensai {

// Where in a character the text stands. Most are named for what must follow.
enum class Place : uint8_t {
  between,
  invalid,
  tail1,
  tail2,
  tail3,
  after_e0,
  after_ed,
  after_f0,
  after_f4,
  escape,
  hex4,
  hex3,
  hex2,
  hex1,
  after_d,  // \ud, which may start a surrogate pair
  high_hex2,
  high_hex1,
  low_backslash,
  low_u,
  low_d,
  low_c_to_f,
};

// Text with no escapes, and no control characters but tabs and line ends.
Place after_raw_byte(Place place, uint8_t byte);
// The inside of a JSON string.
Place after_json_byte(Place place, uint8_t byte);

// Characters that every kind of text takes as they are, if its terminator starts with '<'.
Place after_plain_byte(Place place, uint8_t byte);

}  // namespace tensai
