// The one decoder of packed matrices. packing.hpp describes the layout.
layout(constant_id = 5) const uint kContent = kCodes;
layout(constant_id = 6) const uint kLowBits = 128;
layout(constant_id = 7) const uint kHighBits = 0;
layout(constant_id = 8) const uint kSignBits = 0;
layout(constant_id = 9) const uint kGroupBits = 0;
layout(constant_id = 10) const uint kScaleBits = 16;
layout(constant_id = 11) const uint kBlockUnits = 1;
layout(constant_id = 12) const uint kUnitGroups = 1;
layout(constant_id = 13) const bool kWideScale = false;
layout(constant_id = 14) const float kZero = 0;
layout(constant_id = 15) const float kStep = 1;

const bool kQuantized = kContent < kF32Weights;
const bool kHasMins = kScaleBits == 32;

// A unit as it is stored. Loading is apart from decoding so that it can start early.
struct Fields {
  uvec4 low;
  uvec4 high;
  uint signs;
  uint groups;
  uint scales;
  Address panel;
  uint first_quad;
};

// Weight i of half h is steps[h] * (signed byte i of the levels) - offsets[h].
struct Unit {
  uvec4 levels[2];
  vec2 steps;
  vec2 offsets;
  Address panel;
  uint first_quad;
};

shared uint codebook[16];

// A barrier must follow.
void load_codebook() {
  if (kContent == kCodebookCodes && THREAD < 16) codebook[THREAD] = Words(p.table).at[THREAD];
}

uint unit_count() { return divide_up(p.width, kUnitSize); }

// In words: a field of n bits for each of a panel's rows takes n / 4.
uint section_start(uint bits_before) { return unit_count() * (bits_before / 4); }

Address panel_address(Address matrix, uint panel) {
  const uint words = section_start(kLowBits + kHighBits + kSignBits + kGroupBits) +
                     unit_count() / kBlockUnits * (kScaleBits / 4);
  uint high, low, carry;
  umulExtended(panel, divide_up(words, 4) * 16, high, low);
  low = uaddCarry(matrix.x, low, carry);
  return Address(low, matrix.y + high + carry);
}

uvec4 load_field(Address panel, uint bits_before, uint bits, uint index) {
  const uint start = section_start(bits_before);
  if (bits == 0) return uvec4(0);
  if (bits == 128) return WordQuads(panel).at[start / 4 + index];
  if (bits == 64) return uvec4(WordPairs(panel).at[start / 2 + index], 0, 0);
  if (bits == 32) return uvec4(Words(panel).at[start + index], 0, 0, 0);
  const uint word = Words(panel).at[start + index * bits / 32];
  return uvec4(bitfieldExtract(word, int(index * bits % 32), int(bits)), 0, 0, 0);
}

Fields load_fields(Address panel, uint row, uint unit) {
  Fields fields = Fields(uvec4(0), uvec4(0), 0, 0, 0, panel, unit * 8 * kPanelRows + row);
  if (!kQuantized) return fields;
  const uint index = unit * kPanelRows + row;
  const uint code_bits = kLowBits + kHighBits;
  fields.low = load_field(panel, 0, kLowBits, index);
  fields.high = load_field(panel, kLowBits, kHighBits, index);
  fields.signs = load_field(panel, code_bits, kSignBits, index).x;
  fields.groups = load_field(panel, code_bits + kSignBits, kGroupBits, index).x;
  fields.scales = load_field(panel, code_bits + kSignBits + kGroupBits, kScaleBits,
                             unit / kBlockUnits * kPanelRows + row).x;
  return fields;
}

// The bits that a plane has for four neighbouring codes, each at the bottom of a byte.
uint plane_quad(uvec4 plane, uint bits, uint quad) {
  if (bits == 0) return 0;
  return (plane[quad % bits] >> (quad / bits * bits)) & (((1u << bits) - 1) * 0x01010101u);
}

uint grid_quad(Fields fields, uint quad) {
  const uint points = kLowBits / 8;
  const uint point = quad * points / 8;
  const uint top_bits = kHighBits / points;
  const uint index = bitfieldExtract(fields.low[point / 4], int(point % 4 * 8), 8) |
                     bitfieldExtract(fields.high.x, int(point * top_bits), int(top_bits)) << 8;
  const uvec2 plain_and_flipped = WordPairs(p.table).at[points == 8 ? index : 2 * index + quad % 2];
  const uint four_signs = bitfieldExtract(fields.signs, int(4 * quad), 4);
  const uint flips = kSignBits == 32 ? (four_signs * 0x204081u) & 0x01010101u
                                     : ((fields.signs >> point) & 1) * 0x01010101u;
  return (plain_and_flipped.x & ~(flips * 255)) | (plain_and_flipped.y & (flips * 255));
}

uint level_quad(Fields fields, uint quad) {
  if (kContent == kGridPoints) return grid_quad(fields, quad);
  if (kHighBits == 128) return quad < 4 ? fields.low[quad % 4] : fields.high[quad % 4];
  const uint codes = plane_quad(fields.low, kLowBits / 32, quad) |
                     plane_quad(fields.high, kHighBits / 32, quad) << (kLowBits / 32);
  if (kContent == kCodes) return codes;
  return codebook[codes & 15] | codebook[(codes >> 8) & 15] << 8 |
         codebook[(codes >> 16) & 15] << 16 | codebook[codes >> 24] << 24;
}

// A group's factors for the block's scale and for its min scale.
vec2 group_factors(uint groups, uint group) {
  if (kGroupBits == 0) return vec2(1);
  const int bits = int(kGroupBits / kUnitGroups);
  const int first = int(group) * bits;
  if (kContent == kGridPoints) return vec2(2 * bitfieldExtract(groups, first, bits) + 1, 0);
  if (!kHasMins) return vec2(bitfieldExtract(int(groups), first, bits), 0);
  return vec2(bitfieldExtract(groups, first, bits / 2),
              bitfieldExtract(groups, first + bits / 2, bits / 2));
}

// Vulkan lets unpackHalf2x16 flush subnormal numbers to zero, and most of Q6_K's scales are such.
vec2 unpack_scales(uint word) {
  const uvec2 bits = uvec2(word & 0xffff, word >> 16);
  const vec2 last_digit = uintBitsToFloat((bits & 0x8000) << 16 | 0x33800000);  // 2^-24, signed
  return mix(unpackHalf2x16(word), vec2(bits & 0x3ff) * last_digit, equal(bits & 0x7c00, uvec2(0)));
}

Unit decode(Fields fields) {
  Unit unit = Unit(uvec4[](uvec4(0), uvec4(0)), vec2(0), vec2(0), fields.panel, fields.first_quad);
  if (!kQuantized) return unit;
  const vec2 scales =
      kWideScale ? vec2(uintBitsToFloat(fields.scales << 16), 0) : unpack_scales(fields.scales);
  [[unroll]] for (uint side = 0; side < 2; ++side) {
    [[unroll]] for (uint i = 0; i < 4; ++i) unit.levels[side][i] = level_quad(fields, 4 * side + i);
    const vec2 factors = scales * group_factors(fields.groups, side % kUnitGroups);
    unit.steps[side] = factors.x * kStep;
    unit.offsets[side] = kHasMins ? factors.y : kZero == 0 ? 0 : unit.steps[side] * kZero;
  }
  return unit;
}

vec4 weight_quad(Unit unit, uint quad) {
  if (kQuantized) {
    const int word = int(unit.levels[quad / 4][quad % 4]);
    const vec4 levels = vec4(bitfieldExtract(word, 0, 8), bitfieldExtract(word, 8, 8),
                             bitfieldExtract(word, 16, 8), word >> 24);
    return levels * unit.steps[quad / 4] - unit.offsets[quad / 4];
  }
  const uint index = unit.first_quad + quad * kPanelRows;
  if (kContent == kF32Weights) return uintBitsToFloat(WordQuads(unit.panel).at[index]);
  const uvec2 words = WordPairs(unit.panel).at[index];
  if (kContent == kF16Weights) return unpack_halves(words);
  return uintBitsToFloat(uvec4(words << 16, words & 0xffff0000u).xzyw);
}

#ifdef INTEGER_DOT
// OpSDot, by its number since Debian 12's compiler has no name for it. Format 0 is four bytes.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int signed_dot(uint a, uint b, spirv_literal int format);

int dot_of_bytes(uvec4 a, uvec4 b) {
  int sum = 0;
  [[unroll]] for (uint i = 0; i < 4; ++i) sum += signed_dot(a[i], b[i], 0);
  return sum;
}

// The activations are a unit in the form kBytes.
float multiply(Unit unit, uvec4 first, uvec4 second, uvec4 summary) {
  const ivec2 dots =
      ivec2(dot_of_bytes(unit.levels[0], first), dot_of_bytes(unit.levels[1], second));
  const vec4 scale_and_sums = uintBitsToFloat(summary);
  if (kUnitGroups == 2)
    return scale_and_sums.x * (dot(unit.steps, vec2(dots)) - dot(unit.offsets, scale_and_sums.yz));
  return scale_and_sums.x * (unit.steps.x * (dots.x + dots.y) - unit.offsets.x * scale_and_sums.w);
}
#endif
