#include "host/graph/rounding.hpp"

namespace tensai {
namespace {

using encodings::Q4_0;
using encodings::Q8_0;

// Compared as integers, so that the loop vectorizes and a NaN comes out on top.
float largest_magnitude(const float* values) {
  int32_t largest = 0;
  for (size_t i = 0; i < 32; ++i) {
    largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  }
  return std::bit_cast<float>(largest);
}

// The low bits of the sum are the nearest integer, in two's complement.
int nearest(float value) { return std::bit_cast<int32_t>(value + 0x1.8p23F) - 0x4b400000; }

float inverse_of(Half scale) {
  const auto value = static_cast<float>(scale);
  return value == 0 ? 0 : 1 / value;
}

void round_block(const float* values, Q8_0& block) {
  block.scale = Half::from(largest_magnitude(values) / 127);
  const float inverse = inverse_of(block.scale);
  for (size_t i = 0; i < 32; ++i) {
    block.values[i] = static_cast<uint8_t>(std::clamp(nearest(values[i] * inverse), -127, 127));
  }
}

// Codes run from -8 to 7, so the scale takes the sign that puts the largest value at -8.
void round_block(const float* values, Q4_0& block) {
  const float largest = largest_magnitude(values);
  int positive = 0;
  for (size_t i = 0; i < 32; ++i) positive |= static_cast<int>(values[i] == largest);
  block.scale = Half::from(largest / (positive != 0 ? -8.0F : 8.0F));
  const float inverse = inverse_of(block.scale);
  const auto code = [&](size_t i) { return std::clamp(nearest(values[i] * inverse), -8, 7) + 8; };
  for (size_t i = 0; i < 16; ++i) block.nibbles[i] = code(i) | (code(16 + i) << 4);
}

template <class Stored>
bool round_blocks(std::span<const float> values, std::byte* out) {
  for (size_t first = 0; first < values.size(); first += 32, out += sizeof(Stored)) {
    Stored block;
    round_block(&values[first], block);
    if (!std::isfinite(static_cast<float>(block.scale))) return false;
    std::memcpy(out, &block, sizeof block);
  }
  return true;
}

}  // namespace

bool round_row(std::span<const float> values, const Encoding& encoding, std::byte* out) {
  if (encoding.name == Q8_0::kName) return round_blocks<Q8_0>(values, out);
  if (encoding.name == Q4_0::kName) return round_blocks<Q4_0>(values, out);
  std::memcpy(out, values.data(), values.size_bytes());
  return true;
}

}  // namespace tensai
