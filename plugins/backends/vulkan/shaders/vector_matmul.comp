#version 450
// Matrices times a few rows. Eight threads take a panel's rows, and the workgroup's eights take
// its units in turn, so that a subgroup reads one run of memory.
#ifdef INTEGER_DOT
#extension GL_EXT_integer_dot_product : require
#endif
#include "common.glsl"
PARAMETERS(MatmulParameters);
#include "inputs.glsl"
#include "weights.glsl"
#include "results.glsl"

layout(constant_id = 16) const uint kRows = 1;  // 1 or 4

READS(2, float, routes);

const uint kStagedUnits = kThreads / kRows / (kForm == kFloats ? 2 : 1);
const uint kStride = kUnitQuads | 1;  // odd, so that neighbouring units lie in other banks

shared uvec4 staged[kRows * kStagedUnits * kStride];
shared vec2 subgroup_sums[kSubgroups * kRows * kPanelRows];
shared float subgroup_squares[kSubgroups * kRows];

vec2 sums[kRows];
float squares[kRows];

// A thread takes four quads at once: one of each row, or more of a single one.
void stage(uint first_row, uint first_unit, uint units) {
  for (uint first = THREAD; first < 8 * units; first += 4 / kRows * kThreads) {
    Input loaded[4];
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint source = min(first_row + i % kRows, p.rows - 1) / p.rows_an_input;
      loaded[i] = load_input(source, 8 * first_unit + first + i / kRows * kThreads);
    }
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint unit = (first + i / kRows * kThreads) / 8;
      if (unit >= units) continue;
      uvec4 bits;
      const uint slot = encode(with_gain(loaded[i], squares[i % kRows]), bits);
      if (slot < kUnitQuads) staged[(i % kRows * kStagedUnits + unit) * kStride + slot] = bits;
    }
  }
}

void accumulate(Unit first, Unit second, uint unit) {
#ifdef INTEGER_DOT
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    const uint at = (row * kStagedUnits + unit) * kStride;
    const uvec4 low = staged[at], high = staged[at + 1], summary = staged[at + 2];
    sums[row] += vec2(multiply(first, low, high, summary), multiply(second, low, high, summary));
  }
#else
  [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
    const mat2x4 weights = mat2x4(weight_quad(first, quad), weight_quad(second, quad));
    [[unroll]] for (uint row = 0; row < kRows; ++row)
      sums[row] += uintBitsToFloat(staged[(row * kStagedUnits + unit) * kStride + quad]) * weights;
  }
#endif
}

void main() {
  const uint first_row = gl_WorkGroupID.x * kRows;
  uint expert = 0;
  if (p.experts != 0) {
    const uint choice = first_row / p.choices * 2 * p.choices + first_row % p.choices;
    expert = min(uint(routes[choice]), p.experts - 1);
  }
  const Tile tile = find_tile(kPanelRows, expert);
  const Address first_panel = tile_panel(tile, 0, 0);
  const Address second_panel = tile_panel(tile, 1, 0);
  const uint lane = THREAD % kPanelRows;
  const uint slices = kThreads / kPanelRows;
  const uint units = unit_count();

  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    sums[row] = vec2(0);
    squares[row] = 0;
  }
  load_codebook();
  // Weights are asked for one turn ahead, and the first ones before the activations.
  uint unit = THREAD / kPanelRows;
  Fields first = load_fields(first_panel, lane, min(unit, units - 1));
  Fields second = load_fields(second_panel, lane, min(unit, units - 1));
  for (uint start = 0; start < units; start += kStagedUnits) {
    const uint end = min(start + kStagedUnits, units);
    if (start != 0) barrier();
    stage(first_row, start, end - start);
    barrier();
    for (; unit < end; unit += slices) {
      const Fields first_now = first, second_now = second;
      if (unit + slices < units) {
        first = load_fields(first_panel, lane, unit + slices);
        second = load_fields(second_panel, lane, unit + slices);
      }
      accumulate(decode(first_now), decode(second_now), unit - start);
    }
  }

  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    [[unroll]] for (uint gap = kPanelRows; gap < kSubgroup; gap *= 2)
      sums[row] += subgroupShuffleXor(sums[row], gap);
    const float all_squares = subgroupAdd(squares[row]);
    const uint at = gl_SubgroupID * kRows + row;
    if (gl_SubgroupInvocationID < kPanelRows) subgroup_sums[at * kPanelRows + lane] = sums[row];
    if (subgroupElect()) subgroup_squares[at] = all_squares;
  }
  barrier();
  const uint row = THREAD / kPanelRows;
  if (row >= kRows || first_row + row >= p.rows) return;
  vec2 total = vec2(0);
  float all_squares = 0;
  for (uint at = row; at < kSubgroups * kRows; at += kRows) {
    total += subgroup_sums[at * kPanelRows + lane];
    all_squares += subgroup_squares[at];
  }
  finish(tile, first_row + row, lane, total * norm_factor(all_squares));
}
