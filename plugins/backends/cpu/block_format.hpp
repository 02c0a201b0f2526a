// Quantized weights times int8 activations, which have one scale for each of the weights' blocks.
#pragma once

#include "block_slabs.hpp"
#include "read_ahead.hpp"

namespace tensai::cpu {

template <class Stored>
struct BlockFormat {
  static constexpr BlockForm kForm = Stored::kForm;
  using Traits = FormTraits<kForm>;
  using Packed = PackedSlab<kForm>;
  using Unpacked = UnpackedSlab<kForm>;

  static constexpr std::string_view kName = Stored::kName;
  static constexpr size_t kInputs = kForm.size;
  static constexpr size_t kTileRows = kLanes == 16 ? 6 : kLanes / 2;

  // With mins: the sum of a group's codes, or of its values if it is the only one. Without: what a
  // dot product starts from, to cancel the weights' zero point.
  using Offset = std::conditional_t<kForm.has_mins(),
                                    std::conditional_t<Traits::kTwoLevel, int16_t, float>, int32_t>;

  struct Record {
    std::array<int8_t, kInputs> codes;
    float scale;
    std::array<Offset, kForm.groups()> offsets;
  };

  static void pack(const std::byte* rows, size_t row_count, size_t width, Packed* slabs) {
    const size_t count = width / kInputs;
    for (size_t vector = 0; vector * kLanes < row_count; ++vector) {
      std::array<Block<kForm>, kLanes> blocks{};
      for (size_t slab = 0; slab < count; ++slab) {
        for (size_t lane = 0; lane < std::min(kLanes, row_count - vector * kLanes); ++lane) {
          blocks[lane] =
              encodings::element<Stored>(rows, (vector * kLanes + lane) * count + slab).read();
        }
        slabs[slab].set(vector, blocks);
      }
    }
  }

  static void prepare(const float* values, size_t /*count*/, Record& record) {
    // Compared as integers, a NaN is the largest, and reaches the result through the scale.
    I32 top{};
    for (size_t i = 0; i < kInputs; i += kLanes) top = max(top, I32(load(values + i)) & INT32_MAX);
    const auto largest = std::bit_cast<float>(max_of(top));
    const float inverse = largest > 0x1p-120F ? 127 / largest : 0;
    record.scale = largest * (1.0F / 127);
    for (size_t group = 0; group < kForm.groups(); ++group) {
      I32 sum{};
      repeat<kForm.group / kLanes>([&](size_t vector) {
        const size_t first = group * kForm.group + vector * kLanes;
        const I32 codes = nearest_integers(load(values + first) * inverse);
        narrow(codes, &record.codes[first]);
        sum += codes;
      });
      record.offsets[group] = static_cast<Offset>(
          static_cast<int32_t>(sum_of(U32(sum)) * (kForm.has_mins() ? 1 : -Traits::kZero)));
      if constexpr (std::is_same_v<Offset, float>) record.offsets[group] *= -record.scale;
    }
  }

  template <size_t Rows, class Slab>
  [[gnu::flatten, gnu::noinline]] static void tile(const Slab* slabs, size_t count,
                                                   const Record* records, Sums* sums,
                                                   ReadAhead ahead) {
    Sums running[Rows];
    if constexpr (!Traits::kTwoLevel)
      each<Rows>([&](size_t row, size_t v) { running[row][v] = sums[row][v]; });
    for (const Slab* slab = slabs; slab != slabs + count; ++slab, records += Rows) {
      if constexpr (Traits::kTwoLevel) start_from_mins<Rows>(*slab, records, running);
      for (size_t run = 0; run < Traits::kRuns; ++run) {
        if constexpr (std::is_same_v<Slab, Packed>) ahead.advance<sizeof(Packed) / Traits::kRuns>();
        unrolled<kRunInputs / kForm.group>(
            [&](auto part) { add_group<Rows, part>(*slab, run, records, running); });
      }
      if constexpr (Traits::kTwoLevel) {
        each<Rows>([&](size_t row, size_t v) {
          sums[row][v] = fma(running[row][v], splat(records[row].scale), sums[row][v]);
        });
      }
    }
    if constexpr (!Traits::kTwoLevel)
      each<Rows>([&](size_t row, size_t v) { sums[row][v] = running[row][v]; });
  }

 private:
  template <size_t Rows, class Body>
  static void each(Body body) {
    repeat<Rows * kPanelVectors>(
        [&](size_t index) { body(index / kPanelVectors, index % kPanelVectors); });
  }

  template <size_t Rows, class Slab>
  static void start_from_mins(const Slab& slab, const Record* records, Sums* running) {
    if constexpr (kForm.has_mins()) {
      I32 dots[Rows][kPanelVectors] = {};
      unrolled<Traits::kMinPairs>([&](auto pair) {
        each<Rows>([&](size_t row, size_t v) {
          const U32 input_sums = splat_bytes(&records[row].offsets[2 * pair]);
          dots[row][v] = dot_pairs(slab.template mins<pair>(v), input_sums, dots[row][v]);
        });
      });
      each<Rows>([&](size_t row, size_t v) {
        running[row][v] = to_floats(dots[row][v]) * -slab.min_scale(v);
      });
    } else {
      each<Rows>([&](size_t row, size_t v) { running[row][v] = F32{}; });
    }
  }

  template <size_t Rows, size_t Part, class Slab>
  static void add_group(const Slab& slab, size_t run, const Record* records, Sums* running) {
    constexpr size_t kVectors = kForm.group / 4;
    const size_t group = run * (kRunInputs / kForm.group) + Part;
    ByteDot<kForm.level_bits()> dots[Rows][kPanelVectors];
    each<Rows>([&](size_t row, size_t v) {
      dots[row][v].sum = I32{};
      if constexpr (Traits::kZero != 0) dots[row][v].sum += records[row].offsets[group];
    });
    unrolled<kVectors>([&](auto step) {
      U32 codes[kPanelVectors];
      unrolled<kPanelVectors>(
          [&](auto v) { codes[v] = slab.template codes<Part * kVectors + step>(run, v); });
      each<Rows>([&](size_t row, size_t v) {
        const U32 inputs = splat_bytes(&records[row].codes[group * kForm.group + 4 * step]);
        dots[row][v].template add<step, kVectors>(codes[v], inputs);
      });
    });
    each<Rows>([&](size_t row, size_t v) {
      F32 scale = slab.scale(group, v);
      if constexpr (!Traits::kTwoLevel) scale *= records[row].scale;
      running[row][v] = fma(to_floats(dots[row][v].sum), scale, running[row][v]);
      if constexpr (std::is_same_v<Offset, float>) {
        running[row][v] = fma(slab.min_scale(v), splat(records[row].offsets[0]), running[row][v]);
      }
    });
  }
};

}  // namespace tensai::cpu
