#pragma once

#include <span>

#include "tensai/encodings.hpp"

namespace tensai {

// Writes the values in F32, Q8_0 or Q4_0, each rounded to the nearest. False if one cannot be held.
bool round_row(std::span<const float> values, const Encoding& encoding, std::byte* out);

}  // namespace tensai
