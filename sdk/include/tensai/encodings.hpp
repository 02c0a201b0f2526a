// How weights are stored in files. Each quantized type is one struct: its bytes, the form of its
// scales, and one function that reads it. Float values and packed layouts both derive from that.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <tuple>

#include "tensai/half.hpp"

namespace tensai {

// The shape of a quantized block. Weight i, in group g, is
//   scale * group_scales[g] * (codes[i] - zero) - min_scale * group_mins[g].
struct BlockForm {
  size_t size;   // weights in a block
  size_t group;  // weights that share a scale; a block of one group has no group scales
  int bits;      // of a code
  int zero;
  bool has_mins = false;

  constexpr size_t groups() const { return size / group; }
};

template <BlockForm Form>
struct Block {
  Half scale;
  Half min_scale;
  std::array<int8_t, Form.groups()> group_scales;
  std::array<uint8_t, Form.groups()> group_mins;
  std::array<uint8_t, Form.size> codes;
};

namespace encodings {

// Splits each of `Count` bytes into two codes that lie `Count` apart.
template <size_t Count>
void split_nibbles(const uint8_t* bytes, uint8_t* codes) {
  for (size_t i = 0; i < Count; ++i) codes[i] = bytes[i] & 15;
  for (size_t i = 0; i < Count; ++i) codes[Count + i] = bytes[i] >> 4;
}

struct Q8_0 {
  static constexpr std::string_view kName = "Q8_0";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 8, .zero = 128};
  Half scale;
  std::array<uint8_t, 32> values;  // two's complement

  Block<kForm> read() const {
    Block<kForm> block{.scale = scale, .group_scales = {1}};
    for (size_t i = 0; i < 32; ++i) block.codes[i] = values[i] ^ 0x80;
    return block;
  }
};

struct Q4_0 {
  static constexpr std::string_view kName = "Q4_0";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 4, .zero = 8};
  Half scale;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const {
    Block<kForm> block{.scale = scale, .group_scales = {1}};
    split_nibbles<16>(nibbles.data(), block.codes.data());
    return block;
  }
};

struct Q5_0 {
  static constexpr std::string_view kName = "Q5_0";
  static constexpr BlockForm kForm{.size = 32, .group = 32, .bits = 5, .zero = 16};
  Half scale;
  std::array<uint8_t, 4> fifth_bits;
  std::array<uint8_t, 16> nibbles;

  Block<kForm> read() const {
    Block<kForm> block{.scale = scale, .group_scales = {1}};
    split_nibbles<16>(nibbles.data(), block.codes.data());
    const auto fifth = std::bit_cast<uint32_t>(fifth_bits);
    for (uint32_t i = 0; i < 32; ++i) block.codes[i] |= ((fifth >> i) & 1) << 4;
    return block;
  }
};

// The start of Q4_K and Q5_K: two scales, then eight 6-bit group scales and eight 6-bit mins.
struct TwoLevelScales {
  Half scale;
  Half min_scale;
  std::array<uint8_t, 12> packed;

  template <BlockForm Form>
  Block<Form> read_with(const std::array<uint8_t, 128>& nibbles) const {
    Block<Form> block{.scale = scale, .min_scale = min_scale};
    for (size_t g = 0; g < 4; ++g) {
      const int low_scale = packed[g];
      const int low_min = packed[4 + g];
      const int shared = packed[8 + g];
      block.group_scales[g] = static_cast<int8_t>(low_scale & 63);
      block.group_mins[g] = low_min & 63;
      block.group_scales[4 + g] = static_cast<int8_t>((low_scale >> 6 << 4) | (shared & 15));
      block.group_mins[4 + g] = (low_min >> 6 << 4) | (shared >> 4);
      split_nibbles<32>(&nibbles[32 * g], &block.codes[64 * g]);
    }
    return block;
  }
};

struct Q4_K {
  static constexpr std::string_view kName = "Q4_K";
  static constexpr BlockForm kForm{.size = 256, .group = 32, .bits = 4, .has_mins = true};
  TwoLevelScales scales;
  std::array<uint8_t, 128> nibbles;

  Block<kForm> read() const { return scales.read_with<kForm>(nibbles); }
};

struct Q5_K {
  static constexpr std::string_view kName = "Q5_K";
  static constexpr BlockForm kForm{.size = 256, .group = 32, .bits = 5, .has_mins = true};
  TwoLevelScales scales;
  std::array<uint8_t, 32> fifth_bits;  // bit g belongs to group g
  std::array<uint8_t, 128> nibbles;

  Block<kForm> read() const {
    Block<kForm> block = scales.read_with<kForm>(nibbles);
    for (size_t g = 0; g < 8; ++g) {
      for (size_t i = 0; i < 32; ++i) block.codes[32 * g + i] |= ((fifth_bits[i] >> g) & 1) << 4;
    }
    return block;
  }
};

struct Q6_K {
  static constexpr std::string_view kName = "Q6_K";
  static constexpr BlockForm kForm{.size = 256, .group = 16, .bits = 6, .zero = 32};
  std::array<uint8_t, 128> nibbles;
  std::array<uint8_t, 64> top_bits;
  std::array<int8_t, 16> group_scales;
  Half scale;

  Block<kForm> read() const {
    Block<kForm> block{.scale = scale, .group_scales = group_scales};
    for (size_t half = 0; half < 2; ++half) {
      uint8_t* codes = &block.codes[128 * half];
      split_nibbles<64>(&nibbles[64 * half], codes);
      for (size_t pair = 0; pair < 4; ++pair) {
        for (size_t i = 0; i < 32; ++i) {
          codes[32 * pair + i] |= ((top_bits[32 * half + i] >> (2 * pair)) & 3) << 4;
        }
      }
    }
    return block;
  }
};

using Quantized = std::tuple<Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K>;

// The element at `index` of an array that may not be aligned.
template <class Stored>
Stored element(const void* bytes, size_t index) {
  Stored stored;
  std::memcpy(&stored, static_cast<const std::byte*>(bytes) + index * sizeof stored, sizeof stored);
  return stored;
}

template <class Stored>
void decode_floats(const void* bytes, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<float>(element<Stored>(bytes, i));
}

template <class Stored>
void decode_blocks(const void* bytes, size_t count, float* out) {
  constexpr BlockForm kForm = Stored::kForm;
  for (size_t index = 0; index < count / kForm.size; ++index) {
    const auto block = element<Stored>(bytes, index).read();
    for (size_t g = 0; g < kForm.groups(); ++g) {
      const float scale = static_cast<float>(block.scale) * block.group_scales[g];
      const float min = static_cast<float>(block.min_scale) * block.group_mins[g];
      for (size_t i = g * kForm.group; i < (g + 1) * kForm.group; ++i) {
        out[index * kForm.size + i] = scale * static_cast<float>(block.codes[i] - kForm.zero) - min;
      }
    }
  }
}

}  // namespace encodings

// An encoding, for code that learns which one at run time. Blocks run along the last axis.
struct Encoding {
  std::string_view name;
  size_t block_size;
  size_t block_bytes;
  // Writes `count` values, a multiple of the block size.
  void (*decode)(const void* bytes, size_t count, float* out);

  constexpr bool quantized() const { return block_size > 1; }
  constexpr size_t bytes(size_t count) const { return count / block_size * block_bytes; }
};

inline constexpr auto kEncodings = std::apply(
    []<class... Stored>(Stored...) {
      using namespace encodings;
      return std::array{
          Encoding{"F32", 1, 4, decode_floats<float>}, Encoding{"F16", 1, 2, decode_floats<Half>},
          Encoding{"BF16", 1, 2, decode_floats<BrainFloat>},
          Encoding{Stored::kName, Stored::kForm.size, sizeof(Stored), decode_blocks<Stored>}...};
    },
    encodings::Quantized{});

// Null for a name that this SDK does not know.
inline const Encoding* find_encoding(std::string_view name) {
  const auto* found = std::ranges::find(kEncodings, name, &Encoding::name);
  return found == kEncodings.end() ? nullptr : found;
}

}  // namespace tensai
