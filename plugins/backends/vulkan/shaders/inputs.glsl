// Reads a product's activations and rounds them. An RMS norm's gain is applied here, and its
// factor, which needs the whole row, to the finished sums.
layout(constant_id = 3) const uint kForm = kFloats;
layout(constant_id = 4) const bool kRagged = false;  // the width is no multiple of 4

// The uvec4s of a unit. In kBytes the third has the scale, the sums of each half, and their sum.
const uint kUnitQuads = kForm == kFloats ? 8 : kForm == kBytes ? 3 : 4;

// In a prepared row.
uint prepared_units() {
  return 2 * divide_up(p.width, kForm == kTwoHalves ? kUnitSize : 2 * kUnitSize);
}

#ifndef PREPARED
READS(0, float, x);
READS(0, vec4, x_quads);

struct Input {
  vec4 values;
  vec4 gains;
};

// Zeros past the row's end. Nothing here waits for a load, so several can be on their way.
Input load_input(uint row, uint quad) {
  Input loaded = Input(vec4(0), vec4(1));
  if (kRagged) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (4 * quad + i >= p.width) continue;
      loaded.values[i] = x[row * p.width + 4 * quad + i];
      if (exists(p.gain)) loaded.gains[i] = Floats(p.gain).at[4 * quad + i];
    }
  } else if (4 * quad < p.width) {
    loaded.values = x_quads[row * (p.width / 4) + quad];
    if (exists(p.gain)) loaded.gains = uintBitsToFloat(WordQuads(p.gain).at[quad]);
  }
  return loaded;
}

vec4 with_gain(Input loaded, inout float squares) {
  squares += dot(loaded.values, loaded.values);
  return loaded.values * loaded.gains;
}

float norm_factor(float squares) {
  return p.epsilon < 0 ? 1 : inversesqrt(squares / p.width + p.epsilon);
}

// As bits, among which NaN is the largest.
uint largest_size(vec4 values) {
  const uvec4 sizes = floatBitsToUint(values) & 0x7fffffffu;
  return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
}

float inverse_of(float scale) { return scale > 1e-37 ? 1 / scale : 0; }

// Eight neighbouring threads hold a unit. Returns which of its uvec4s this thread has made, or
// kUnitQuads if none.
uint encode(vec4 values, out uvec4 bits) {
  const uint lane = gl_SubgroupInvocationID % 8;
  bits = floatBitsToUint(values);
  if (kForm == kFloats) return lane;
  if (kForm != kBytes) {
    bits.xy = uvec2(pack_halves(values.xy), pack_halves(values.zw));
    bits.zw = subgroupShuffleXor(bits.xy, 1);
    return lane % 2 == 0 ? lane / 2 : kUnitQuads;
  }
  uint largest = largest_size(values);
  [[unroll]] for (uint gap = 1; gap < 8; gap *= 2)
    largest = max(largest, subgroupShuffleXor(largest, gap));
  const float scale = uintBitsToFloat(largest) / 127;
  const vec4 rounded = roundEven(values * inverse_of(scale));
  const uvec4 bytes = uvec4(ivec4(rounded)) & 255;
  bits.x = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
  bits.y = subgroupShuffleXor(bits.x, 1);
  bits.zw = subgroupShuffleXor(bits.xy, 2);
  float sum = dot(rounded, vec4(1));
  sum += subgroupShuffleXor(sum, 1);
  sum += subgroupShuffleXor(sum, 2);
  const float other_sum = subgroupShuffleXor(sum, 4);
  if (lane == 1) bits = floatBitsToUint(vec4(scale, sum, other_sum, sum + other_sum));
  return lane == 1 ? 2 : lane % 4 == 0 ? lane / 4 : kUnitQuads;
}
#endif
