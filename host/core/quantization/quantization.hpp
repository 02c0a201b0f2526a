// Floats to the encodings that weights are stored in.
#pragma once

#include <span>

#include "tensai/encodings.hpp"

namespace tensai {

// Writes whole rows in a float type or in one that packing.hpp lists. `importance` is empty or says
// for each column how much its error counts. False if a value is not finite or too large, except
// that F32 takes any. The bytes are the same on every CPU.
bool round_rows(std::span<const float> values, const Encoding& encoding, std::byte* out,
                std::span<const float> importance = {});

// As `encoding.decode`, and faster for the 16-bit floats.
void widen(const Encoding& encoding, const std::byte* bytes, std::span<float> values);

}  // namespace tensai
