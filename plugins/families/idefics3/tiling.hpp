// How Idefics3's processor cuts a picture into square tiles, and spells them in a prompt.
#pragma once

#include "tensai/node.hpp"
#include "tensai/pixels.hpp"

namespace idefics3 {

using namespace tensai;

inline constexpr char kRowMarker[] = "<image>";

struct Size {
  size_t width;
  size_t height;
};

// The shorter side keeps the proportions, rounded down and then up to a multiple.
inline Size with_longest_edge(Size size, size_t longest, size_t multiple) {
  const double ratio = static_cast<double>(size.width) / static_cast<double>(size.height);
  const auto fitted = [&](double side) {
    return round_up(std::max<size_t>(static_cast<size_t>(side), 1), multiple);
  };
  const auto edge = static_cast<double>(longest);
  return ratio >= 1 ? Size{longest, fitted(edge / ratio)} : Size{fitted(edge * ratio), longest};
}

// The tiles go row by row, and the whole picture follows as one more.
struct Tiling {
  size_t side;  // of a tile
  Size scaled;  // keeps the proportions
  Size whole;   // in whole tiles

  // Without `splits` there is only the tile of the whole picture.
  static Tiling of(Size size, size_t longest_edge, size_t side, bool splits) {
    const Size scaled = with_longest_edge(size, longest_edge, 2);
    return {
        side, scaled,
        splits ? with_longest_edge(scaled, round_up(longest_edge, side), side) : Size{side, side}};
  }

  size_t columns() const { return whole.width / side; }
  size_t details() const {
    const size_t count = columns() * (whole.height / side);
    return count == 1 ? 0 : count;
  }

  std::string prompt(size_t rows_a_tile) const {
    constexpr std::string_view kEdge = "<fake_token_around_image>";
    std::string rows;
    for (size_t row = 0; row < rows_a_tile; ++row) rows += kRowMarker;
    std::string spelled;
    for (size_t tile = 0; tile < details(); ++tile) {
      const size_t column = tile % columns() + 1;
      spelled += text(kEdge, "<row_", tile / columns() + 1, "_col_", column, ">", rows,
                      column == columns() ? "\n" : "");
    }
    return text(spelled, details() != 0 ? "\n" : "", kEdge, "<global-img>", rows, kEdge);
  }

  // The processor resizes twice, and so must this.
  Pixels fit(Pixels picture) const {
    return resize(resize(std::move(picture), scaled.width, scaled.height, kLanczos), whole.width,
                  whole.height, kLanczos);
  }

  Pixels tile(const Pixels& fitted, size_t index) const {
    if (index == details()) return resize(fitted, side, side, kLanczos);
    Pixels cut(side, side);
    for (size_t y = 0; y < side; ++y) {
      std::copy_n(fitted.at(index % columns() * side, index / columns() * side + y), 3 * side,
                  cut.at(0, y));
    }
    return cut;
  }
};

}  // namespace idefics3
