// A picture in memory, and the ways in which models' processors turn and resize it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

namespace tensai {

struct Pixels {
  Pixels() = default;
  Pixels(size_t columns, size_t rows) : width(columns), height(rows), rgb(3 * columns * rows) {}

  uint8_t* at(size_t x, size_t y) { return &rgb[3 * (y * width + x)]; }
  const uint8_t* at(size_t x, size_t y) const { return &rgb[3 * (y * width + x)]; }

  size_t width = 0;
  size_t height = 0;
  std::vector<uint8_t> rgb;  // row by row, from the top
};

// Undoes an EXIF orientation. Those from 5 to 8 have rows stored as columns.
inline Pixels upright(Pixels stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool swaps = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrors_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Pixels turned = swaps ? Pixels(stored.height, stored.width) : Pixels(stored.width, stored.height);
  for (size_t y = 0; y < stored.height; ++y) {
    for (size_t x = 0; x < stored.width; ++x) {
      const uint8_t* from =
          stored.at(mirrors_x ? stored.width - 1 - x : x, mirrors_y ? stored.height - 1 - y : y);
      std::copy_n(from, 3, swaps ? turned.at(y, x) : turned.at(x, y));
    }
  }
  return turned;
}

// A filter's weight at a distance in pixels, and the distance at which it ends.
struct Filter {
  double (*weight)(double distance);
  double reach;
};

inline constexpr Filter kLanczos{
    [](double distance) {
      const auto sinc = [](double x) {
        return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
      };
      return std::abs(distance) < 3 ? sinc(distance) * sinc(distance / 3) : 0;
    },
    3};

namespace detail {

// Weights are in fixed point, and each axis is rounded to bytes, which gives Pillow's very values.
inline constexpr int kWeightBits = 22;
inline constexpr int32_t kHalfWeight = 1 << (kWeightBits - 1);

inline uint8_t to_byte(int32_t sum) { return std::clamp(sum >> kWeightBits, 0, 255); }

// The neighbouring pixels that make one new pixel.
struct Taps {
  size_t first;
  std::vector<int32_t> weights;
};

inline Taps taps_for(size_t index, size_t from, size_t to, const Filter& filter) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double stretch = std::max(scale, 1.0);
  const double centre = (static_cast<double>(index) + 0.5) * scale;
  const auto first = static_cast<size_t>(std::max(centre - filter.reach * stretch + 0.5, 0.0));
  const auto end =
      std::min(from, static_cast<size_t>(std::floor(centre + filter.reach * stretch + 0.5)));
  std::vector<double> exact;
  double total = 0;
  for (size_t pixel = first; pixel < end; ++pixel)
    total +=
        exact.emplace_back(filter.weight((static_cast<double>(pixel) - centre + 0.5) / stretch));
  Taps taps{first, {}};
  for (const double weight : exact)
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kWeightBits))));
  return taps;
}

inline Pixels with_width(const Pixels& from, size_t width, const Filter& filter) {
  std::vector<Taps> columns;
  while (columns.size() < width)
    columns.push_back(taps_for(columns.size(), from.width, width, filter));
  Pixels to(width, from.height);
  for (size_t y = 0; y < to.height; ++y) {
    for (size_t x = 0; x < width; ++x) {
      std::array<int32_t, 3> sums{kHalfWeight, kHalfWeight, kHalfWeight};
      const uint8_t* pixel = from.at(columns[x].first, y);
      for (const int32_t weight : columns[x].weights) {
        for (int32_t& sum : sums) sum += weight * *pixel++;
      }
      std::ranges::transform(sums, to.at(x, y), to_byte);
    }
  }
  return to;
}

inline Pixels with_height(const Pixels& from, size_t height, const Filter& filter) {
  Pixels to(from.width, height);
  std::vector<int32_t> sums(3 * from.width);
  for (size_t y = 0; y < height; ++y) {
    std::ranges::fill(sums, kHalfWeight);
    const Taps taps = taps_for(y, from.height, height, filter);
    const uint8_t* value = from.at(0, taps.first);
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += weight * *value++;
    }
    std::ranges::transform(sums, to.at(0, y), to_byte);
  }
  return to;
}

}  // namespace detail

// The order of the two passes shows in the rounding. It is Pillow 13's: the height goes first if it
// loses over twice as many pixels as the width.
inline Pixels resize(Pixels picture, size_t width, size_t height, const Filter& filter) {
  if (picture.height > height && picture.height + 2 * width > height + 2 * picture.width)
    picture = detail::with_height(picture, height, filter);
  if (width != picture.width) picture = detail::with_width(picture, width, filter);
  if (height != picture.height) picture = detail::with_height(picture, height, filter);
  return picture;
}

}  // namespace tensai
