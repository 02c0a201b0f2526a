// Quantized weights times int8 activations, which have one scale for each of the weights' blocks.
#pragma once

#include "block_record.hpp"
#include "make_kernel.hpp"

namespace tensai::cpu {

template <class Stored, class Inputs = BlockRecord<Stored::kForm>,
          class Weights = PackedSlab<Stored::kForm>>
struct BlockFormat {
  static constexpr BlockForm kForm = Stored::kForm;
  using Traits = FormTraits<kForm>;
  using Packed = Weights;
  using Unpacked = std::conditional_t<Traits::kFolds, FoldedSlab<kForm>, UnpackedSlab<kForm>>;
  using Paired = std::conditional_t<Traits::kPairs, PairedSlab<kForm>, Unpacked>;
  using Record = Inputs;

  static constexpr std::string_view kName = Stored::kName;
  static constexpr size_t kInputs = kForm.size;
  static constexpr size_t kRuns = Traits::kRuns;
  static constexpr bool kWorthUnpacking = kForm.bits < 8;
  static constexpr size_t kTileRows = kLanes == 16 ? 6 : kLanes / 2;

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

  static void prepare(const float* values, size_t count, Record* records, size_t stride) {
    Record::prepare(values, count, records, stride);
  }

  template <size_t Rows, class Slab>
  [[gnu::flatten, gnu::noinline]] static void tile(const Slab* slabs, size_t count,
                                                   const Record* records, Sums* sums,
                                                   ReadAhead ahead) {
    Running running[Rows];
    if constexpr (!kScalesLate)
      each<Rows>([&](size_t row, size_t v) { running[row][v] = sums[row][v]; });
    for (const Slab* slab = slabs; slab != slabs + count; ++slab, records += Rows) {
      if constexpr (kScalesLate) each<Rows>([&](size_t row, size_t v) { running[row][v] = Sum{}; });
      if constexpr (std::is_same_v<Slab, FoldedSlab<kForm>>) {
        add_folded<Rows>(*slab, records, running, ahead);
      } else {
        for (size_t run = 0; run < Traits::kRuns; run += kGroupRuns) {
          unrolled<kRunGroups>(
              [&](auto part) { add_group<Rows, part>(*slab, run, records, running, ahead); });
        }
      }
      if constexpr (kScalesLate) finish_slab<Rows>(*slab, records, running, sums);
    }
    if constexpr (!kScalesLate)
      each<Rows>([&](size_t row, size_t v) { sums[row][v] = running[row][v]; });
  }

 private:
  // The inputs' scale is applied once a slab, and not once a group.
  static constexpr bool kScalesLate = Traits::kTwoLevel && Record::kOneScale;
  using Sum = std::conditional_t<Traits::kWholeScales, I32, F32>;
  using Running = std::array<Sum, kPanelVectors>;
  // One of these is 1.
  static constexpr size_t kGroupRuns = divide_up(kForm.group, kRunInputs);
  static constexpr size_t kRunGroups = divide_up(kRunInputs, kForm.group);

  template <class Slab>
  static constexpr bool kIsPaired = std::is_same_v<Slab, PairedSlab<kForm>>;
  using Dots = std::array<ByteDot<kForm.level_bits()>, kPanelVectors>;

  template <size_t Rows, class Body>
  static void each(Body body) {
    repeat<Rows * kPanelVectors>(
        [&](size_t index) { body(index / kPanelVectors, index % kPanelVectors); });
  }

  template <size_t Rows, class Slab>
  static void finish_slab(const Slab& slab, const Record* records, const Running* running,
                          Sums* sums) {
    each<Rows>([&](size_t row, size_t v) {
      F32 total = __builtin_convertvector(running[row][v], F32);
      if constexpr (Traits::kWholeScales) total *= slab.outer_scale(v);
      if constexpr (kForm.has_mins()) {
        I32 mins{};
        unrolled<Traits::kMinPairs>([&](auto pair) {
          const U32 input_sums = splat_bytes(&records[row].offsets[2 * pair]);
          mins = dot_pairs(slab.template mins<pair>(v), input_sums, mins);
        });
        total = fma(to_floats(mins), -slab.min_scale(v), total);
      }
      sums[row][v] = fma(total, splat(records[row].scale), sums[row][v]);
    });
    // This barrier keeps `sums` in memory. The compiler would give it registers that the tile
    // needs.
    asm volatile("" ::: "memory");
  }

  // A tile reads large records in strides, which the hardware does not foresee.
  static void read_records_ahead(const Record* records, size_t run) {
    constexpr size_t kRunBytes = kTileRows * sizeof(Record) / kRuns;
    constexpr size_t kDistance = 2048;
    ReadAhead ahead{reinterpret_cast<const std::byte*>(records) + run * kRunBytes + kDistance,
                    kCacheLine};
    ahead.advance<lines_in(kRunBytes)>();
  }

  // The products of one run, or of one part of it.
  template <size_t Rows, size_t Part, class Slab>
  static void add_products(const Slab& slab, size_t run, const Record* records, Dots* dots,
                           ReadAhead& ahead) {
    if constexpr (Part == 0) {
      read_ahead<BlockFormat, Slab>(ahead);
      if constexpr (Traits::kTwoLevel && Rows == kTileRows) read_records_ahead(records, run);
    }
    constexpr size_t kVectors = Traits::kPartVectors;
    constexpr size_t kHalf = kVectors / 2;
    constexpr bool kPaired = kIsPaired<Slab>;
    unrolled<kPaired ? kHalf : kVectors>([&](auto step) {
      constexpr size_t kWhich = Part * kVectors + step;
      U32 codes[kPanelVectors];
      U32 partners[kPanelVectors];
      repeat<kPanelVectors>([&](size_t v) {
        codes[v] = slab.template codes<kWhich>(run, v);
        if constexpr (kPaired) partners[v] = slab.template codes<kWhich + kHalf>(run, v);
      });
      each<Rows>([&](size_t row, size_t v) {
        const int8_t* inputs = records[row].codes_of(run) + 4 * kWhich;
        if constexpr (kPaired) {
          dots[row][v].template add<step, kVectors>(
              add_bytes(codes[v], splat_bytes(inputs + 4 * kHalf)),
              add_bytes(partners[v], splat_bytes(inputs)));
        } else {
          dots[row][v].template add<step, kVectors>(codes[v], splat_bytes(inputs));
        }
      });
    });
  }

  template <size_t Rows>
  static void add_folded(const Unpacked& slab, const Record* records, Running* running,
                         ReadAhead& ahead) {
    Dots dots[Rows];
    each<Rows>([&](size_t row, size_t v) { dots[row][v].sum = I32{} + records[row].folded_start; });
#pragma GCC unroll 1
    for (size_t run = 0; run < Traits::kRuns; ++run) {
      unrolled<kRunGroups>(
          [&](auto part) { add_products<Rows, part>(slab, run, records, dots, ahead); });
    }
    each<Rows>([&](size_t row, size_t v) { running[row][v] = dots[row][v].sum; });
  }

  template <size_t Rows, size_t Part, class Slab>
  static void add_group(const Slab& slab, size_t first_run, const Record* records, Running* running,
                        ReadAhead& ahead) {
    const size_t group = first_run * kRunGroups / kGroupRuns + Part;
    Dots dots[Rows];
    each<Rows>([&](size_t row, size_t v) {
      if constexpr (kIsPaired<Slab>) {
        dots[row][v].sum = slab.start(group, v) + records[row].paired_starts[group];
      } else if constexpr (Traits::kZero != 0) {
        dots[row][v].sum = I32{} + records[row].offset_of(group);
      } else {
        dots[row][v].sum = I32{};
      }
    });
#pragma GCC unroll 1
    for (size_t run = first_run; run < first_run + kGroupRuns; ++run) {
      add_products<Rows, Part>(slab, run, records, dots, ahead);
    }
    each<Rows>([&](size_t row, size_t v) {
      auto scale = slab.scale(group, v);
      if constexpr (Traits::kWholeScales) {
        running[row][v] = dot_pairs(U32(dots[row][v].sum), scale, running[row][v]);
      } else {
        if constexpr (!kScalesLate) scale *= records[row].scale_of(first_run);
        running[row][v] = fma(to_floats(dots[row][v].sum), scale, running[row][v]);
      }
      if constexpr (std::is_same_v<typename Record::Offset, float>) {
        running[row][v] = fma(slab.min_scale(v), splat(records[row].offsets[0]), running[row][v]);
      }
    });
  }
};

template <class... Stored>
inline constexpr std::array kBlockKernels{make_kernel<BlockFormat<Stored>>()...};

}  // namespace tensai::cpu
