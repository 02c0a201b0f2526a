#version 450
// Puts a row into the form that tile_matmul reads, padded to an even number of units.
#include "common.glsl"
PARAMETERS(MatmulParameters);
#include "inputs.glsl"

WRITES(0, uvec4, prepared);
WRITES(1, float, factors);

void store(vec4 values, uint unit) {
  uvec4 bits;
  const uint slot = encode(values, bits);
  if (slot < kUnitQuads)
    prepared[(gl_WorkGroupID.x * prepared_units() + unit) * kUnitQuads + slot] = bits;
}

void main() {
  const uint row = gl_WorkGroupID.x;
  const uint copies = kForm == kTwoHalves ? 2 : 1;
  const uint quads = 8 * prepared_units() / copies;
  float scale = 1;
  if (kForm == kHalves || kForm == kTwoHalves) {
    // A power of two brings the row into f16's range.
    uint largest = 0;
    float unused = 0;
    for (uint quad = THREAD; quad < quads; quad += kThreads)
      largest = max(largest, largest_size(with_gain(load_input(row, quad), unused)));
    scale = uintBitsToFloat(workgroup_max(largest) & 0x7f800000u) / 16384;
  }
  float squares = 0;
  for (uint quad = THREAD; quad < quads; quad += kThreads) {
    const vec4 values = with_gain(load_input(row, quad), squares) * inverse_of(scale);
    store(values, quad / 8 * copies);
    if (copies == 2) store(values - round_to_halves(values), quad / 8 * copies + 1);
  }
  squares = workgroup_sum(squares);
  if (THREAD == 0) factors[row] = scale * norm_factor(squares);
}
