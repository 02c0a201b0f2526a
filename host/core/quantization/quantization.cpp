#include "host/core/quantization/quantization.hpp"

#include <cassert>

#include "host/core/quantization/clones.hpp"
#include "host/core/quantization/packing.hpp"
#include "host/core/quantization/search.hpp"

namespace tensai {
namespace {

using namespace encodings;
using namespace quantization;

// Beyond what any type's scales reach, and low enough for sums of cubes to stay finite.
constexpr float kTooLarge = 1e9F;

template <class Stored>
constexpr Limits limits_of() {
  constexpr BlockForm kForm = Stored::kForm;
  const int scale_bits = kForm.has_mins() ? kForm.min_bits : std::same_as<Stored, Q6_K> ? 8 : 6;
  const auto level = [&](size_t code) {
    return static_cast<float>(
        (kForm.has_codebook() ? kForm.codebook[code] : static_cast<int>(code)) - kForm.zero);
  };
  Limits limits{kForm, level(0), level((1 << kForm.bits) - 1), kForm.has_codebook(), scale_bits};
  // Kernels negate Q8_0's levels, which -128 would not survive. Ternary types leave out 2.
  if (std::same_as<Stored, Q8_0>) limits.lowest = -limits.highest;
  if (kForm.group == 256) limits.highest = -limits.lowest;
  return limits;
}

// The types with plain blocks of 32 also serve at load, where time counts. A search gains nothing
// for eight bits, and ternary weights are exact without one.
bool is_worth_searching(const Limits& limits, bool has_importance) {
  if (limits.lowest == -limits.highest) return false;
  return has_importance || limits.non_linear || limits.form.groups() > 1;
}

// For blocks of one group. Leaves the grids as they are stored.
TENSAI_CLONED void store_grids(GroupScales& grids, size_t groups, bool has_mins, Fields& fields) {
  for (size_t lane = 0; lane < groups; ++lane) {
    fields.scales[lane] = Half::from(grids.step[lane]);
    grids.step[lane] = static_cast<float>(fields.scales[lane]);
  }
  for (size_t lane = 0; lane < (has_mins ? groups : 0); ++lane) {
    fields.min_scales[lane] = Half::from(-grids.offset[lane]);
    grids.offset[lane] = -static_cast<float>(fields.min_scales[lane]);
  }
}

GroupScales stored_grids(const Fields& fields, size_t groups_in_block) {
  GroupScales grids;
  for (size_t block = 0; block < kLanes / groups_in_block; ++block) {
    const auto scale = static_cast<float>(fields.scales[block]);
    const auto min_scale = static_cast<float>(fields.min_scales[block]);
    for (size_t lane = block * groups_in_block; lane < (block + 1) * groups_in_block; ++lane) {
      grids.step[lane] = scale * static_cast<float>(fields.group_scales[lane]);
      grids.offset[lane] = -min_scale * static_cast<float>(fields.group_mins[lane]);
    }
  }
  return grids;
}

bool are_in_bounds(const Lanes& first, const Lanes& second) {
  int outside = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    outside |= std::fabs(first[lane]) + std::fabs(second[lane]) < kTooLarge ? 0 : 1;
  }
  return outside == 0;
}

bool round_tile(std::span<const float> values, std::span<const float> importance, size_t column,
                const Limits& limits, Fields& fields) {
  const BlockForm& form = limits.form;
  const size_t groups = values.size() / form.group;
  const Ranges ranges = find_ranges(values, form.group);
  if (!are_in_bounds(ranges.low, ranges.high)) return false;
  GroupScales grids = spanning_grids(ranges, limits, groups);
  if (is_worth_searching(limits, !importance.empty())) {
    Search search(values, importance, column, limits);
    grids = search.fit_groups(ranges);
    if (form.groups() > 1) {
      search.fit_blocks(grids, fields);
      grids = stored_grids(fields, form.groups());
    }
  }
  if (form.groups() == 1) store_grids(grids, groups, form.has_mins(), fields);
  write_codes(values, grids, limits, fields.codes.data());
  return are_in_bounds(grids.step, grids.offset);
}

template <class Stored>
bool round_blocks(std::span<const float> values, std::byte* out,
                  std::span<const float> importance) {
  constexpr BlockForm kForm = Stored::kForm;
  static constexpr Limits kLimits = limits_of<Stored>();
  constexpr size_t kTile = std::min(kTileValues, kLanes * kForm.group);
  Fields fields{};
  for (size_t first = 0; first < values.size(); first += kTile) {
    const auto tile = values.subspan(first, std::min(kTile, values.size() - first));
    const size_t column = importance.empty() ? 0 : first % importance.size();
    if (!round_tile(tile, importance, column, kLimits, fields)) return false;
    for (size_t index = 0; index < tile.size() / kForm.size; ++index, out += sizeof(Stored)) {
      const Block<kForm> block{
          fields.scales[index], fields.min_scales[index],
          element<decltype(block.group_scales)>(fields.group_scales.data(), index),
          element<decltype(block.group_mins)>(fields.group_mins.data(), index),
          element<decltype(block.codes)>(fields.codes.data(), index)};
      Stored stored;
      pack(block, stored);
      std::memcpy(out, &stored, sizeof stored);
    }
  }
  return true;
}

// To the nearest, with ties to even.
[[gnu::always_inline]] inline uint16_t brain_float_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

TENSAI_CLONED bool round_to_16_bits(std::span<const float> values, bool brain,
                                    std::byte* __restrict out) {
  const uint16_t infinity = brain ? 0x7f80 : 0x7c00;
  int outside = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const uint16_t bits = brain ? brain_float_bits(values[i]) : Half::from(values[i]).bits;
    outside |= (bits & infinity) == infinity ? 1 : 0;
    std::memcpy(out + i * sizeof bits, &bits, sizeof bits);
  }
  return outside == 0;
}

TENSAI_CLONED void widen_16_bits(const std::byte* bytes, bool brain, size_t count,
                                 float* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    const auto bits = element<uint16_t>(bytes, i);
    out[i] = brain ? static_cast<float>(BrainFloat{bits}) : static_cast<float>(Half{bits});
  }
}

}  // namespace

bool round_rows(std::span<const float> values, const Encoding& encoding, std::byte* out,
                std::span<const float> importance) {
  if (encoding.name == "F32") {
    std::memcpy(out, values.data(), values.size_bytes());
    return true;
  }
  if (!encoding.quantized()) return round_to_16_bits(values, encoding.name == "BF16", out);
  return std::apply(
      [&]<class... Stored>(Stored...) {
        assert(((encoding.name == Stored::kName) || ...));
        return ((encoding.name == Stored::kName && round_blocks<Stored>(values, out, importance)) ||
                ...);
      },
      Packable{});
}

void widen(const Encoding& encoding, const std::byte* bytes, std::span<float> values) {
  if (encoding.block_bytes == 2) {
    widen_16_bits(bytes, encoding.name == "BF16", values.size(), values.data());
  } else {
    encoding.decode(bytes, values.size(), values.data());
  }
}

}  // namespace tensai
