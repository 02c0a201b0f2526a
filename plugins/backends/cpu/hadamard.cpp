#include "hadamard.hpp"

#include <cmath>

#include "vector.hpp"

namespace tensai::cpu {
namespace {

// Changes the sign of lane i where bit i is set.
F32 negate(F32 values, uint32_t bits) {
  return F32(U32(values) ^ (((U32{} + bits) >> U32(lane_numbers())) << 31));
}

// The butterflies between the lanes of one vector.
template <size_t Distance = 1>
F32 mix_lanes(F32 values, size_t block) {
  if constexpr (Distance < kLanes) {
    if (Distance < block) {
      const F32 signed_values = (lane_numbers() & int{Distance}) != 0 ? -values : values;
      return mix_lanes<2 * Distance>(exchange<Distance>(values) + signed_values, block);
    }
  }
  return values;
}

struct Rotation {
  size_t width;
  size_t block;
  std::vector<uint32_t> negated;
  size_t outer;
  size_t inner;
  bool inverse;
  bool has_signs;

  [[gnu::flatten]] void apply(const float* x, float* out) const {
    if (outer > 1) {
      transpose(x, out);
      x = out;
    }
    const float scale = 1 / std::sqrt(static_cast<float>(block));
    const bool signs_first = has_signs && !inverse;
    for_each_vector(width, [=, this, block = block](size_t i, auto lanes) {
      const F32 values = load(x + i, lanes) * scale;
      store(mix_lanes(signs_first ? with_signs(values, i) : values, block), out + i, lanes);
    });
    for (size_t first = 0; block > kLanes && first < width; first += block)
      mix_vectors(out + first);
    if (!inverse) return;
    for_each_vector(width, [&](size_t i, auto lanes) {
      store(with_signs(load(out + i, lanes), i), out + i, lanes);
    });
  }

  F32 with_signs(F32 values, size_t first) const {
    return negate(values, negated[first / 32] >> (first % 32));
  }

  void transpose(const float* x, float* out) const {
    const size_t run = width / (outer * inner);
    for (size_t from = 0; from < outer * inner; ++from) {
      std::copy_n(x + from * run, run, out + (from % inner * outer + from / inner) * run);
    }
  }

  void mix_vectors(float* values) const {
    for (size_t distance = kLanes; distance < block; distance *= 2) {
      for (float* first = values; first != values + block; first += 2 * distance) {
        for (float* low = first; low != first + distance; low += kLanes) {
          const F32 a = load(low);
          const F32 b = load(low + distance);
          store(a + b, low);
          store(a - b, low + distance);
        }
      }
    }
  }
};

}  // namespace

RowFunction hadamard(const Node& node, RowContext context) {
  const size_t width = node.result.width();
  const Numbers axes = node.has("transposed") ? node.numbers("transposed") : Numbers{1, 1};
  Rotation rotation{.width = width,
                    .block = node.number("block", size_t{1}),
                    .negated = std::vector<uint32_t>(divide_up(width, 32)),
                    .outer = static_cast<size_t>(axes[0]),
                    .inner = static_cast<size_t>(axes[1]),
                    .inverse = node.number("inverse", false),
                    .has_signs = node.has("negated")};
  if (rotation.has_signs) {
    std::ranges::transform(node.numbers("negated"), rotation.negated.begin(),
                           [](double word) { return static_cast<uint32_t>(word); });
  }
  return [rotation = std::move(rotation), x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    for (size_t first = 0; first < x.size; first += rotation.width) {
      rotation.apply(x(batch, row) + first, out(batch, row) + first);
    }
  };
}

}  // namespace tensai::cpu
