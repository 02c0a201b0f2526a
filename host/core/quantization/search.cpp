#include "host/core/quantization/search.hpp"

#include <limits>

#include "host/core/quantization/clones.hpp"

namespace tensai::quantization {
namespace {

// The rows that are summed in registers. Groups have 16 or 32.
constexpr size_t kRun = 16;

// The grids with the least error so far. Errors leave out the sum of x², which no grid changes.
struct Best {
  GroupScales grids;
  Lanes error;

  explicit Best(const GroupScales& first) : grids(first) {
    error.fill(std::numeric_limits<float>::infinity());
  }
};

[[gnu::always_inline]] inline float error_of(const Sums& sums, size_t lane, float step,
                                             float offset) {
  return step * (step * sums.qq[lane] + 2 * (offset * sums.q[lane] - sums.qx[lane])) +
         offset * (offset * sums.w[lane] - 2 * sums.x[lane]);
}

// A value weighs more the larger it is. That keeps the few large ones, which a model relies on,
// from being clipped for the sake of the many small ones.
TENSAI_CLONED void weigh(Columns& columns, size_t group, bool steeply, Sums& sums) {
  Lanes mean_square{};
  for (size_t i = 0; i < group; ++i) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      mean_square[lane] += columns.values[i][lane] * columns.values[i][lane];
    }
  }
  for (float& sum : mean_square) sum /= static_cast<float>(group);
  for (size_t i = 0; i < group; ++i) {
#pragma omp simd
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float value = columns.values[i][lane];
      const float weight = columns.weights[i][lane] *=
          steeply ? 0.02F * mean_square[lane] + value * value
                  : std::sqrt(mean_square[lane] + value * value);
      sums.w[lane] += weight;
      sums.x[lane] += weight * value;
    }
  }
}

template <class Nearest>
[[gnu::always_inline]] inline void sum_levels(const Columns& columns, const GroupScales& grids,
                                              size_t group, Sums& sums, Nearest nearest) {
  sums.q = sums.qq = sums.qx = {};
  for (size_t first = 0; first < group; first += kRun) {
#pragma omp simd
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float factor = inverse(grids.step[lane]);
      float q = 0;
      float qq = 0;
      float qx = 0;
#pragma GCC unroll 16
      for (size_t i = 0; i < kRun; ++i) {
        const float value = columns.values[first + i][lane];
        const float level = nearest((value - grids.offset[lane]) * factor);
        const float weighted = columns.weights[first + i][lane] * level;
        q += weighted;
        qq += weighted * level;
        qx += weighted * value;
      }
      sums.q[lane] += q;
      sums.qq[lane] += qq;
      sums.qx[lane] += qx;
    }
  }
}

[[gnu::always_inline]] inline float non_linear_level(size_t code) {
  return static_cast<float>(encodings::kNonLinearLevels[code] - encodings::IQ4_NL::kForm.zero);
}

// Rounds each group to its grid, and sums up the levels.
TENSAI_CLONED void measure(const Columns& columns, const GroupScales& grids, const Limits& limits,
                           Sums& sums) {
  if (limits.non_linear) {
    sum_levels(columns, grids, limits.form.group, sums,
               [](float level) __attribute__((always_inline)) {
                 return nearest_non_linear(level, non_linear_level);
               });
  } else {
    sum_levels(columns, grids, limits.form.group, sums,
               [low = limits.lowest, high = limits.highest](float level)
                   __attribute__((always_inline)) { return nearest_within(level, low, high); });
  }
}

// Fits a grid to the measured levels by least squares, and keeps it where it is the best so far.
// Lanes whose levels fix no grid come to NaN, and lose.
TENSAI_CLONED void keep_refitted(const Sums& sums, const Limits& limits, Best& best) {
  // Blocks of several groups only subtract their mins.
  const float top = limits.form.groups() > 1 ? 0 : std::numeric_limits<float>::infinity();
  const float free = limits.form.has_mins() ? 1 : 0;
#pragma omp simd
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const float mean_q = sums.q[lane] / sums.w[lane];
    const float mean_x = sums.x[lane] / sums.w[lane];
    const float spread = sums.qq[lane] - mean_q * sums.q[lane];
    const float slope = (sums.qx[lane] - mean_q * sums.x[lane]) / spread;
    const float intercept = spread > 1e-4F * sums.qq[lane] ? mean_x - slope * mean_q : 0;
    const float offset = free * (intercept < top ? intercept : top);
    const float step = (sums.qx[lane] - offset * sums.q[lane]) / sums.qq[lane];
    const float error = error_of(sums, lane, step, offset);
    const bool better = error < best.error[lane];
    best.grids.step[lane] = better ? step : best.grids.step[lane];
    best.grids.offset[lane] = better ? offset : best.grids.offset[lane];
    best.error[lane] = better ? error : best.error[lane];
  }
}

// Keeps `label` where the measured grid is the best so far.
TENSAI_CLONED void keep_label(const Sums& sums, const GroupScales& grids, const GroupScales& label,
                              Best& best) {
#pragma omp simd
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const float error = error_of(sums, lane, grids.step[lane], grids.offset[lane]);
    const bool better = error < best.error[lane];
    best.grids.step[lane] = better ? label.step[lane] : best.grids.step[lane];
    best.grids.offset[lane] = better ? label.offset[lane] : best.grids.offset[lane];
    best.error[lane] = better ? error : best.error[lane];
  }
}

GroupScales product(const GroupScales& left, const GroupScales& right) {
  GroupScales grids;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    grids.step[lane] = left.step[lane] * right.step[lane];
    grids.offset[lane] = left.offset[lane] * right.offset[lane];
  }
  return grids;
}

// A grid to start from, as a change to the one that spans the group.
struct Start {
  float stretch;  // of the step
  float shift;    // of the offset, in steps
};

struct Starts {
  std::array<Start, 16> items;
  size_t count = 0;

  void add(float stretch, float shift = 0) { items[count++] = {stretch, shift}; }
};

// The ends of a group may lie somewhat beyond the last levels, or short of them.
Starts starts_for(const Limits& limits) {
  Starts starts;
  if (limits.form.has_mins()) {
    for (const float below : {-0.3F, 0.1F, 0.5F}) {
      for (const float above : {-0.6F, -0.25F, 0.1F, 0.5F}) {
        starts.add(limits.highest / (limits.highest + below + above), below);
      }
    }
  } else if (limits.non_linear) {
    for (const float stretch : {0.9F, 0.95F, 1.0F, 1.06F, 1.14F}) {
      starts.add(stretch);
      starts.add(stretch * limits.lowest / limits.highest);
    }
  } else {
    for (const float beyond : {-1.5F, -1.1F, -0.75F, -0.45F, -0.2F, 0.0F, 0.2F, 0.45F, 0.8F}) {
      starts.add(limits.lowest / (limits.lowest - beyond));
    }
    for (const float beyond : {0.0F, 0.4F}) starts.add(limits.lowest / (limits.highest + beyond));
  }
  return starts;
}

}  // namespace

Search::Search(std::span<const float> values, std::span<const float> importance, size_t column,
               const Limits& limits)
    : limits_(limits) {
  const size_t group = limits.form.group;
  const size_t groups = values.size() / group;
  for (size_t i = 0; i < group; ++i) {
    columns_.weights[i].fill(1);
    for (size_t lane = 0; lane < groups; ++lane)
      columns_.values[i][lane] = values[lane * group + i];
    std::fill(columns_.values[i].begin() + groups, columns_.values[i].end(), 0.0F);
  }
  for (size_t lane = 0; lane < groups && !importance.empty(); ++lane) {
    for (size_t i = 0; i < group; ++i) columns_.weights[i][lane] = importance[column + i];
    column = column + group == importance.size() ? 0 : column + group;
  }
  // Q6_K holds output matrices, which have no importance when they are tied. Their large values
  // meet the largest activations.
  weigh(columns_, group, limits.form.bits == 6 && importance.empty(), sums_);
}

GroupScales Search::fit_groups(const Ranges& exact) {
  Ranges ranges = exact;
  if (limits_.form.has_mins() && limits_.form.groups() > 1) {
    for (float& low : ranges.low) low = std::min(low, 0.0F);
  }
  const GroupScales spanning = spanning_grids(ranges, limits_, kLanes);
  Best best(spanning);
  const auto try_grids = [&](const GroupScales& grids) {
    measure(columns_, grids, limits_, sums_);
    keep_refitted(sums_, limits_, best);
  };
  const Starts starts = starts_for(limits_);
  GroupScales grids;
  for (const Start& start : std::span(starts.items).first(starts.count)) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      grids.step[lane] = spanning.step[lane] * start.stretch;
      grids.offset[lane] = spanning.offset[lane] + grids.step[lane] * start.shift;
    }
    try_grids(grids);
  }
  // A refitted grid has other nearest levels, which in turn fit a better grid.
  try_grids(best.grids);
  return best.grids;
}

void Search::fit_blocks(const GroupScales& wanted, Fields& fields) {
  const size_t groups = limits_.form.groups();
  const bool has_mins = limits_.form.has_mins();
  // The multiples of the largest size: unsigned with mins, else signed.
  const auto furthest = static_cast<float>(has_mins ? (1 << limits_.scale_bits) - 1
                                                    : -(1 << (limits_.scale_bits - 1)));
  for (size_t block = 0; block < kLanes / groups; ++block) {
    const auto extreme = [&](const Lanes& lanes) {
      return std::ranges::max(std::span(lanes).subspan(block * groups, groups), {},
                              [](float value) { return std::fabs(value); });
    };
    fields.scales[block] = Half::from(extreme(wanted.step) / furthest);
    fields.min_scales[block] = Half::from(has_mins ? -extreme(wanted.offset) / furthest : 0);
  }

  GroupScales units;
  for (size_t block = 0; block < kLanes / groups; ++block) {
    std::fill_n(&units.step[block * groups], groups, static_cast<float>(fields.scales[block]));
    std::fill_n(&units.offset[block * groups], groups,
                -static_cast<float>(fields.min_scales[block]));
  }
  const GroupScales multiples = choose_multiples(wanted, units, furthest);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    fields.group_scales[lane] = static_cast<int8_t>(multiples.step[lane]);
    fields.group_mins[lane] = static_cast<uint8_t>(multiples.offset[lane]);
  }
  measure(columns_, product(multiples, units), limits_, sums_);
  for (size_t block = 0; block < kLanes / groups; ++block) refit_scales(block, fields);
}

// Tries the whole numbers on either side of the exact multiples.
GroupScales Search::choose_multiples(const GroupScales& wanted, const GroupScales& units,
                                     float furthest) {
  const float low = std::min(furthest, 0.0F);
  const float high = furthest < 0 ? -furthest - 1 : furthest;
  GroupScales exact;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    exact.step[lane] = wanted.step[lane] * inverse(units.step[lane]);
    exact.offset[lane] = wanted.offset[lane] * inverse(units.offset[lane]);
  }
  Best best({});
  GroupScales multiples;
  for (const float step_side : {-0.5F, 0.5F}) {
    for (const float offset_side : {-0.5F, 0.5F}) {
      if (offset_side > 0 && !limits_.form.has_mins()) break;
      for (size_t lane = 0; lane < kLanes; ++lane) {
        multiples.step[lane] = nearest_within(exact.step[lane] + step_side, low, high);
        multiples.offset[lane] = nearest_within(exact.offset[lane] + offset_side, 0, high);
      }
      const GroupScales grids = product(multiples, units);
      measure(columns_, grids, limits_, sums_);
      keep_label(sums_, grids, multiples, best);
    }
  }
  return best.grids;
}

// Least squares for x = scale * a - min_scale * b, where a is a level times its group's scale and b
// is its group's min.
void Search::refit_scales(size_t block, Fields& fields) const {
  const size_t groups = limits_.form.groups();
  double aa = 0;
  double ab = 0;
  double bb = 0;
  double ax = 0;
  double bx = 0;
  for (size_t lane = block * groups; lane < (block + 1) * groups; ++lane) {
    const double scale = fields.group_scales[lane];
    const double min = fields.group_mins[lane];
    aa += scale * scale * sums_.qq[lane];
    ab += scale * min * sums_.q[lane];
    bb += min * min * sums_.w[lane];
    ax += scale * sums_.qx[lane];
    bx += min * sums_.x[lane];
  }
  Half& min_scale = fields.min_scales[block];
  if (const double determinant = aa * bb - ab * ab; determinant > 1e-4 * aa * bb) {
    min_scale = Half::from(static_cast<float>((ab * ax - aa * bx) / determinant));
  }
  if (aa > 0) {
    fields.scales[block] =
        Half::from(static_cast<float>((ax + ab * static_cast<float>(min_scale)) / aa));
  }
}

}  // namespace tensai::quantization
