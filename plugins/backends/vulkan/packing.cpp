#include "packing.hpp"

#include <map>

#include "tensai/encodings.hpp"
#include "tensai/node.hpp"

namespace tensai::vulkan {
namespace {

constexpr uint32_t kUnitQuads = kUnitSize / 4;

uint32_t unit_bits(const PackedFormat& format) {
  return format.low_bits + format.high_bits + format.sign_bits + format.group_bits;
}

// Either kind of the SDK's blocks, without its type.
struct BlockView {
  uint32_t scales;
  const uint8_t* group_scales;
  const uint8_t* group_mins = nullptr;
  const uint8_t* codes = nullptr;
  const uint16_t* indices = nullptr;
  const uint8_t* flips = nullptr;
};

template <BlockForm Form>
BlockView view_of(const Block<Form>& block) {
  return {block.scale.bits | (Form.has_mins() ? uint32_t{block.min_scale.bits} << 16 : 0),
          reinterpret_cast<const uint8_t*>(block.group_scales.data()),
          Form.has_mins() ? block.group_mins.data() : nullptr, block.codes.data()};
}

template <const encodings::GridForm& Form>
BlockView view_of(const encodings::GridBlock<Form>& block) {
  return {.scales = block.scale.bits,
          .group_scales = block.group_scales.data(),
          .indices = block.indices.data(),
          .flips = block.flips.data()};
}

// A unit's fields, in the order of their sections.
struct UnitFields {
  std::array<uint32_t, 4> low{};
  std::array<uint32_t, 4> high{};
  uint32_t signs = 0;
  uint32_t groups = 0;
};

// In a plane of b bits a code, word q % b has those of codes 4q to 4q + 3, one in each byte.
void pack_codes(const PackedFormat& format, const uint8_t* codes, UnitFields& fields) {
  const auto fill = [&](std::array<uint32_t, 4>& plane, uint32_t bits, uint32_t lowest) {
    for (uint32_t shift = 0; bits != 0 && shift < kUnitQuads; shift += bits) {
      for (uint32_t word = 0; word < bits; ++word) {
        const uint32_t quad = encodings::element<uint32_t>(codes, shift + word) >> lowest;
        plane[word] |= (quad & (((1U << bits) - 1) * 0x01010101)) << shift;
      }
    }
  };
  if (format.high_bits != 128) {
    fill(fields.low, format.low_bits / kUnitSize, 0);
    fill(fields.high, format.high_bits / kUnitSize, format.low_bits / kUnitSize);
    return;
  }
  // Whole bytes are stored in order, and signed.
  for (size_t word = 0; word < 4; ++word) {
    fields.low[word] = encodings::element<uint32_t>(codes, word) ^ 0x80808080;
    fields.high[word] = encodings::element<uint32_t>(codes, 4 + word) ^ 0x80808080;
  }
}

void pack_points(const PackedFormat& format, const BlockView& block, size_t unit,
                 UnitFields& fields) {
  const uint32_t points = format.low_bits / 8;
  for (uint32_t point = 0; point < points; ++point) {
    const uint32_t index = block.indices[unit * points + point];
    fields.low[point / 4] |= (index & 255) << (point % 4 * 8);
    fields.high[0] |= index >> 8 << (point * format.high_bits / points);
    if (format.sign_bits == points) fields.signs |= (block.flips[4 * unit + point] & 1U) << point;
  }
  if (format.sign_bits == kUnitSize) fields.signs = encodings::element<uint32_t>(block.flips, unit);
}

uint32_t pack_groups(const PackedFormat& format, const BlockView& block, size_t unit) {
  const uint32_t bits = format.group_bits / format.unit_groups;
  uint32_t field = 0;
  for (uint32_t group = 0; bits != 0 && group < format.unit_groups; ++group) {
    const size_t index = unit * format.unit_groups + group;
    const uint32_t min = block.group_mins != nullptr ? block.group_mins[index] : 0;
    field |= (block.group_scales[index] | min << bits / 2) << (group * bits);
  }
  return field;
}

void pack_block(const PackedFormat& format, const BlockView& block, size_t number, size_t units,
                size_t row, std::byte* panel) {
  // A field of n bits for each row takes n bytes.
  static_assert(kPanelRows == 8);
  std::byte* section = nullptr;
  const auto put = [&](const uint32_t* words, size_t bits, size_t position) {
    std::byte* field = section + (position * kPanelRows + row) * bits / 8;
    if (bits == 4) *field |= static_cast<std::byte>(*words << (row % 2 * 4));
    std::memcpy(field, words, bits / 8);
    section += units * bits;
  };
  for (size_t unit = 0; unit < format.block_units; ++unit) {
    UnitFields fields{.groups = pack_groups(format, block, unit)};
    if (block.codes != nullptr) {
      pack_codes(format, block.codes + unit * kUnitSize, fields);
    } else {
      pack_points(format, block, unit, fields);
    }
    const size_t position = number * format.block_units + unit;
    section = panel;
    put(fields.low.data(), format.low_bits, position);
    put(fields.high.data(), format.high_bits, position);
    put(&fields.signs, format.sign_bits, position);
    put(&fields.groups, format.group_bits, position);
  }
  put(&block.scales, format.scale_bits, number);
}

template <class Stored>
void pack_blocks(const PackedFormat& format, const std::byte* stored, size_t width, size_t row,
                 std::byte* panel) {
  for (size_t number = 0; number < width / Stored::kForm.size; ++number) {
    const auto block = encodings::element<Stored>(stored, number).read();
    pack_block(format, view_of(block), number, width / kUnitSize, row, panel);
  }
}

// Floats lie side by side in fours.
void pack_floats(const PackedFormat& format, const std::byte* stored, size_t width, size_t row,
                 std::byte* panel) {
  const size_t bytes = format.low_bits / kUnitSize / 8;
  for (size_t first = 0; first < width; first += 4) {
    std::memcpy(panel + (first * kPanelRows + 4 * row) * bytes, stored + first * bytes,
                std::min<size_t>(4, width - first) * bytes);
  }
}

uint32_t signed_level(const BlockForm& form, size_t code) {
  return static_cast<uint8_t>(form.codebook[code] - form.zero);
}

PackedFormat format_of_blocks(const BlockForm& form) {
  return {.scale_bits = form.has_mins() ? 32U : 16U,
          .block_units = static_cast<uint32_t>(form.size / kUnitSize),
          .unit_groups = form.group < kUnitSize ? 2U : 1U,
          .wide_scale = form.wide_scale};
}

Packing packing_of(const BlockForm& form) {
  Packing packing{format_of_blocks(form)};
  PackedFormat& format = packing.format;
  const auto bits = static_cast<uint32_t>(form.bits);
  format.low_bits = std::min(std::bit_floor(bits), 4U) * kUnitSize;
  format.high_bits = bits * kUnitSize - format.low_bits;
  if (form.groups() > 1) format.group_bits = format.unit_groups * (form.min_bits > 4 ? 16 : 8);
  format.zero = static_cast<float>(form.zero - (bits == 8 ? 128 : 0));
  if (form.has_codebook() && bits == 1) {
    // Two levels lie on a line.
    format.step = static_cast<float>(form.codebook[1] - form.codebook[0]);
    format.zero = static_cast<float>(form.zero - form.codebook[0]) / format.step;
  } else if (form.has_codebook()) {
    format.content = kCodebookCodes;
    format.zero = 0;
    for (size_t code = 0; code < 16; ++code) packing.table.push_back(signed_level(form, code));
  }
  return packing;
}

Packing packing_of(const encodings::GridForm& form) {
  Packing packing{format_of_blocks(form.block)};
  PackedFormat& format = packing.format;
  const auto points = static_cast<uint32_t>(kUnitSize / form.point_size());
  const auto top_bits = static_cast<uint32_t>(std::bit_width((form.grid.size() - 1) >> 8));
  format.content = kGridPoints;
  format.low_bits = 8 * points;
  format.high_bits = top_bits == 0 ? 0 : std::bit_ceil(top_bits) * points;
  format.sign_bits = form.flips_whole_points ? points : kUnitSize;
  format.group_bits = 4 * format.unit_groups;
  format.step = form.unit;
  const size_t flip = size_t{1} << (form.block.bits - 1);
  for (size_t point : form.grid) {
    for (size_t quad = 0; quad < form.point_size() / 4; ++quad) {
      uint32_t plain = 0;
      uint32_t flipped = 0;
      for (size_t byte = 0; byte < 4; ++byte, point >>= form.field_bits()) {
        plain |= signed_level(form.block, point % flip) << (8 * byte);
        flipped |= signed_level(form.block, point % flip + flip) << (8 * byte);
      }
      packing.table.insert(packing.table.end(), {plain, flipped});
    }
  }
  return packing;
}

template <class Stored>
std::pair<const std::string_view, Packing> entry_for(const Stored& /*type*/) {
  Packing packing;
  if constexpr (requires { Stored::kGrid; }) {
    packing = packing_of(Stored::kGrid);
  } else {
    packing = packing_of(Stored::kForm);
  }
  packing.pack_row = pack_blocks<Stored>;
  return {Stored::kName, std::move(packing)};
}

}  // namespace

size_t Packing::panel_bytes(size_t width) const {
  const size_t units = divide_up(width, kUnitSize);
  return round_up(units * unit_bits(format) + units / format.block_units * format.scale_bits, 16);
}

const Packing* find_packing(std::string_view encoding) {
  static const auto packings = std::apply(
      [](const auto&... types) {
        return std::map<std::string_view, Packing>{
            {"F32", {{kF32Weights, 32 * kUnitSize}, {}, pack_floats}},
            {"F16", {{kF16Weights, 16 * kUnitSize}, {}, pack_floats}},
            {"BF16", {{kBf16Weights, 16 * kUnitSize}, {}, pack_floats}},
            entry_for(types)...};
      },
      std::tuple_cat(encodings::Quantized{}, encodings::Ternary{}, encodings::Gridded{}));
  const auto found = packings.find(encoding);
  return found == packings.end() ? nullptr : &found->second;
}

}  // namespace tensai::vulkan
