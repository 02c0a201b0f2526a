// Quantized weights in a panel: one block of each of its outputs. A lane of a code vector holds
// four consecutive inputs of one output, and a run is the eight such vectors for 32 inputs.
//
//                     lane 0           lane 1                each lane has 4 bytes
//   code vector 0   | o0: i0 ... i3  | o1: i0 ... i3  | ...  o: output, i: input
//   code vector 1   | o0: i4 ... i7  | o1: i4 ... i7  | ...
//   ...
//   code vector 7   | o0: i28 .. i31 | o1: i28 .. i31 | ...
//
// So four activations, copied to every lane, meet a code vector in one dot-product instruction, and
// each lane sums its own output. A packed slab holds, in this order:
//
//   [each output's scale] [its min's scale] [groups' scales and mins] [run 0] [run 1] ...
//
// Only types with mins have the second part, and only those with several groups in a block the
// third.
#pragma once

#include "kernel.hpp"
#include "planes.hpp"
#include "tensai/block_form.hpp"

namespace tensai::cpu {

inline constexpr size_t kRunInputs = 32;
inline constexpr size_t kRunVectors = 8;

template <BlockForm Form>
struct FormTraits {
  static constexpr size_t kRuns = Form.size / kRunInputs;
  static constexpr bool kTwoLevel = Form.groups() > 1;
  static constexpr bool kSigned = Form.level_bits() == 8 && kSignedByteCodes;
  static constexpr int kZero = kSigned ? 0 : Form.zero;
  // The code vectors of a run that lie in one group.
  static constexpr size_t kPartVectors = std::min(Form.group, kRunInputs) / 4;
  // A group's dot product is kept within int16, so that one instruction multiplies it by the
  // group's whole-number scale and adds it up.
  static constexpr bool kWholeScales = kFusedDots && kTwoLevel && Form.level_bits() <= 4;
  using GroupScale = std::conditional_t<kWholeScales, U32, F32>;
  // See FoldedSlab. That is Q2_K, and Q3_K, whose codes less 4 times -32 to 31 span -124 to 128.
  static constexpr bool kFolds = kWholeScales && Form.level_bits() <= 3;
  static constexpr int kFoldedZero = 31 * Form.zero;
  // See PairedSlab.
  static constexpr bool kPairs = kLanes == 16 && Form.level_bits() <= 5 && !kFolds;
  static constexpr size_t kMinPairs = Form.has_mins() ? Form.groups() / 2 : 0;
};

struct Nothing {};

template <bool Present, class Member>
using Optional = std::conditional_t<Present, Member, Nothing>;

// As compact as the file's blocks.
template <BlockForm Form>
class PackedSlab : FormTraits<Form> {
  using Traits = FormTraits<Form>;

 public:
  template <size_t Which>
  U32 codes(size_t run, size_t vector) const {
    const U32 codes = codes_[run][vector].template get<Which>();
    if constexpr (Form.has_codebook()) return look_up(kLevels, codes);
    return codes;
  }

  F32 outer_scale(size_t vector) const { return widen(&scales_[vector * kLanes]); }

  // Includes the outer scale, unless it is whole.
  typename Traits::GroupScale scale(size_t group, size_t vector) const {
    if constexpr (Traits::kTwoLevel) {
      const U32 top = groups_[vector].plane(group / 4) << (32 - kGroupBits - 8 * (group % 4));
      const I32 multiple = Form.has_mins() ? I32(top >> (32 - kGroupBits)) : I32(top) >> 24;
      if constexpr (Traits::kWholeScales) {
        return Form.has_mins() ? U32(multiple) : U32(multiple) & 0xffff;
      } else {
        return outer_scale(vector) * to_floats(multiple);
      }
    } else {
      return outer_scale(vector);
    }
  }

  F32 min_scale(size_t vector) const { return widen(&scales_[kPanelWidth + vector * kLanes]); }

  // The mins of groups 2 * Pair and 2 * Pair + 1, as two int16.
  template <size_t Pair>
  U32 mins(size_t vector) const {
    return (groups_[vector].template get<kScaleVectors + Pair / 2>() >> (8 * (Pair % 2))) &
           0x00ff00ff;
  }

  // Fills one vector of a zeroed slab from a block for each lane.
  void set(size_t vector, const std::array<Block<Form>, kLanes>& blocks) {
    const auto gather = [&](auto word_of) {
      U32 words{};
      repeat<kLanes>([&](size_t lane) { words[lane] = word_of(blocks[lane]); });
      return words;
    };
    const auto word = [](const auto& bytes, size_t index) {
      return encodings::element<uint32_t>(bytes.data(), index);
    };
    for (size_t run = 0; run < Traits::kRuns; ++run) {
      unrolled<kRunVectors>([&](auto which) {
        const U32 codes =
            gather([&](auto& block) { return word(block.codes, run * kRunVectors + which); });
        codes_[run][vector].template set<which>(
            Traits::kSigned && Form.bits == 8 ? codes ^ 0x80808080 : codes);
      });
    }
    for (size_t lane = 0; lane < kLanes; ++lane) {
      scales_[vector * kLanes + lane] = blocks[lane].scale;
      if constexpr (Form.has_mins())
        scales_[kPanelWidth + vector * kLanes + lane] = blocks[lane].min_scale;
    }
    if constexpr (Traits::kTwoLevel)
      unrolled<kScaleVectors>([&](auto which) {
        auto& groups = groups_[vector];
        groups.template set<which>(
            gather([&](auto& block) { return word(block.group_scales, which); }));
        if constexpr (Form.has_mins()) {
          // Swapping the middle bytes leaves each pair of neighbours one mask away.
          const U32 mins = gather([&](auto& block) { return word(block.group_mins, which); });
          groups.template set<kScaleVectors + which>((mins & 0xff0000ff) | ((mins & 0xff00) << 8) |
                                                     ((mins >> 8) & 0xff00));
        }
      });
  }

 private:
  static constexpr size_t kScaleVectors = Form.groups() / 4;
  static constexpr int kGroupBits = Form.has_mins() ? Form.min_bits : 8;
  static constexpr std::array<uint8_t, 16> kLevels = [] {
    std::array<uint8_t, 16> levels = Form.codebook;
    for (uint8_t& level : levels) level ^= Traits::kSigned ? 0x80 : 0;
    return levels;
  }();
  using GroupPlanes = Planes<kGroupBits, (Form.has_mins() ? 2 : 1) * kScaleVectors>;

  std::array<typename Block<Form>::Scale, (Form.has_mins() ? 2 : 1) * kPanelWidth> scales_;
  [[no_unique_address]] Optional<Traits::kTwoLevel, std::array<GroupPlanes, kPanelVectors>> groups_;
  Planes<Form.bits, kRunVectors> codes_[Traits::kRuns][kPanelVectors];
};

// The same values, ready to use: worth making when many tiles will read them.
template <BlockForm Form>
class UnpackedSlab : FormTraits<Form> {
  using Traits = FormTraits<Form>;

 public:
  template <size_t Which>
  U32 codes(size_t run, size_t vector) const {
    return codes_[run][Which][vector];
  }
  F32 outer_scale(size_t vector) const { return outer_scales_[vector]; }
  auto scale(size_t group, size_t vector) const { return scales_[group][vector]; }
  F32 min_scale(size_t vector) const { return mins_.scale[vector]; }
  template <size_t Pair>
  U32 mins(size_t vector) const {
    return mins_.pairs[Pair][vector];
  }

  void unpack(const auto& from) {
    for (size_t vector = 0; vector < kPanelVectors; ++vector) {
      for (size_t run = 0; run < Traits::kRuns; ++run) {
        unrolled<kRunVectors>([&](auto which) {
          codes_[run][which][vector] = from.template codes<which>(run, vector);
        });
      }
      for (size_t group = 0; group < Form.groups(); ++group) {
        scales_[group][vector] = from.scale(group, vector);
      }
      if constexpr (Traits::kWholeScales) outer_scales_[vector] = from.outer_scale(vector);
      if constexpr (Form.has_mins()) {
        mins_.scale[vector] = from.min_scale(vector);
        unrolled<Traits::kMinPairs>(
            [&](auto pair) { mins_.pairs[pair][vector] = from.template mins<pair>(vector); });
      }
    }
  }

 protected:
  struct Mins {
    Sums scale;
    std::array<std::array<U32, kPanelVectors>, Traits::kMinPairs> pairs;
  };

  [[no_unique_address]] Optional<Form.has_mins(), Mins> mins_;
  [[no_unique_address]] Optional<Traits::kWholeScales, Sums> outer_scales_;
  typename Traits::GroupScale scales_[Form.groups()][kPanelVectors];
  U32 codes_[Traits::kRuns][kRunVectors][kPanelVectors];
};

// Each code is multiplied by its group's scale, and still fits a byte. The slab is then one dot
// product, which gives the same integer as its groups do.
template <BlockForm Form>
class FoldedSlab : public UnpackedSlab<Form> {
 public:
  void unpack(const auto& from) {
    UnpackedSlab<Form>::unpack(from);
    constexpr size_t kPart = FormTraits<Form>::kPartVectors;
    for (size_t group = 0; group < Form.groups(); ++group) {
      auto* codes = &this->codes_[group * kPart / kRunVectors][group * kPart % kRunVectors];
      repeat<kPanelVectors>([&](size_t vector) {
        // Carries between the bytes cancel, since each result is a byte.
        const auto scale = U32(I32(this->scale(group, vector) << 16) >> 16);
        const U32 zero = (FormTraits<Form>::kFoldedZero - Form.zero * scale) * 0x01010101;
        repeat<kPart>([&](size_t i) { codes[i][vector] = codes[i][vector] * scale + zero; });
      });
    }
  }
};

// Winograd's inner product: with weights w and inputs a from the two halves of a run or group,
//   (w0 + 128 + a1) (w1 + a0) = w0 a0 + w1 a1 + (w0 + 128) w1 + (128 + a1) a0.
// The last two terms are known beforehand, one from the weights and one from the inputs, so one
// multiplication and two additions do the work of two multiplications, exactly. That pays on a CPU
// with more adders than multipliers, if codes are small enough for the sums to fit in bytes.
template <BlockForm Form>
class PairedSlab : public UnpackedSlab<Form> {
 public:
  I32 start(size_t group, size_t vector) const { return starts_[group][vector]; }

  void unpack(const auto& from) {
    UnpackedSlab<Form>::unpack(from);
    constexpr size_t kPart = FormTraits<Form>::kPartVectors;
    constexpr size_t kGroupVectors = Form.group / 4;
    for (size_t group = 0; group < Form.groups(); ++group) {
      repeat<kPanelVectors>([&](size_t vector) {
        ByteDot<8> known{};
        for (size_t first = group * kGroupVectors; first < (group + 1) * kGroupVectors;
             first += kPart) {
          auto* codes = &this->codes_[first / kRunVectors][first % kRunVectors];
          repeat<kPart / 2>([&](size_t low) {
            codes[low][vector] |= 0x80808080;
            known.add<0, 1>(codes[low][vector], codes[low + kPart / 2][vector]);
          });
        }
        starts_[group][vector] = -known.sum;
      });
    }
  }

 private:
  I32 starts_[Form.groups()][kPanelVectors];
};

}  // namespace tensai::cpu
