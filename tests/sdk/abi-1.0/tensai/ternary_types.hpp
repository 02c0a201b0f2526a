// The types of one or two bits a weight, with one scale for a long block: ggml's and PrismML's.
#pragma once

#include <string_view>

#include "tensai/block_form.hpp"

namespace tensai::encodings {

constexpr BlockForm ternary_form(size_t size) {
  return {.size = size, .group = size, .bits = 2, .zero = 1};
}

// A byte is a fraction in base 3, scaled by 256. Its digits, highest first, are codes that lie
// `Count` apart. Returns the end of those codes.
template <size_t Count, size_t Digits>
uint8_t* spread_digits(std::array<uint8_t, Count> bytes, uint8_t* codes) {
  for (size_t digit = 0; digit < Digits; ++digit, codes += Count) {
    for (size_t i = 0; i < Count; ++i) {
      codes[i] = bytes[i] * 3 >> 8;
      bytes[i] *= 3;
    }
  }
  return codes;
}

template <size_t Size>
struct Base3Block {
  static constexpr BlockForm kForm = ternary_form(Size);
  std::array<uint8_t, Size / 8> first_fives;
  std::array<uint8_t, Size / 16> second_fives;
  std::array<uint8_t, Size / 64> fours;
  Half scale;

  Block<kForm> read() const {
    Block<kForm> block{scale};
    uint8_t* codes = spread_digits<Size / 8, 5>(first_fives, block.codes.data());
    codes = spread_digits<Size / 16, 5>(second_fives, codes);
    spread_digits<Size / 64, 4>(fours, codes);
    return block;
  }
};

struct TQ1_0 : Base3Block<256> {
  static constexpr std::string_view kName = "TQ1_0";
};

struct PTQ1_0 : Base3Block<128> {
  static constexpr std::string_view kName = "PTQ1_0";
};

struct TQ2_0 {
  static constexpr std::string_view kName = "TQ2_0";
  static constexpr BlockForm kForm = ternary_form(256);
  std::array<uint8_t, 64> pairs;
  Half scale;

  Block<kForm> read() const {
    Block<kForm> block{scale};
    for (size_t half = 0; half < 2; ++half)
      spread<32, 2>(&pairs[32 * half], &block.codes[128 * half]);
    return block;
  }
};

// Four neighbours in a byte. The fourth code is +2.
template <size_t Size>
struct Base4Block {
  static constexpr BlockForm kForm = ternary_form(Size);
  Half scale;
  std::array<uint8_t, Size / 4> pairs;

  Block<kForm> read() const {
    Block<kForm> block{scale};
    for (size_t byte = 0; byte < pairs.size(); ++byte) {
      const uint32_t halves = pairs[byte] | (pairs[byte] << 12);
      const uint32_t codes = (halves | (halves << 6)) & 0x03030303;
      std::memcpy(&block.codes[4 * byte], &codes, sizeof codes);
    }
    return block;
  }
};

struct Q2_0 : Base4Block<64> {
  static constexpr std::string_view kName = "Q2_0";
};

struct PQ2_0 : Base4Block<128> {
  static constexpr std::string_view kName = "PQ2_0";
};

struct Q1_0 {
  static constexpr std::string_view kName = "Q1_0";
  static constexpr BlockForm kForm{
      .size = 128, .group = 128, .bits = 1, .zero = 1, .codebook = {0, 2}};
  Half scale;
  std::array<uint8_t, 16> positive;

  Block<kForm> read() const {
    Block<kForm> block{scale};
    for (size_t byte = 0; byte < positive.size(); ++byte) {
      const uint64_t codes = bits_to_bytes(positive[byte]);
      std::memcpy(&block.codes[8 * byte], &codes, sizeof codes);
    }
    return block;
  }
};

}  // namespace tensai::encodings
