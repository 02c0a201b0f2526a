#version 450
// Matrices times a few rows. Eight threads take a panel's rows, and the workgroup's eights take
// its units in turn, so that a subgroup reads one run of memory.
#include "common.glsl"
PARAMETERS(MatmulParameters);
#include "inputs.glsl"
#include "weights.glsl"
#include "results.glsl"

layout(constant_id = 19) const uint kRows = 1;  // 1, 2 or 4

READS(2, float, routes);

const uint kSlices = kThreads / kPanelRows;
const uint kStagedUnits = kThreads / kRows / (kForm == kFloats ? 2 : 1);
const uint kStride = kUnitQuads | 1;  // odd, so that neighbouring units lie in other banks

shared uvec4 staged[kRows * kStagedUnits * kStride];
shared vec2 subgroup_sums[kSubgroups * kRows * kPanelRows];
shared float subgroup_squares[kSubgroups * kRows];

vec2 sums[kRows];
float squares[kRows];

// Rows past the end repeat the last.
uint result_row(uint row) { return min(gl_WorkGroupID.x * kRows + row, p.rows - 1); }
uint input_row(uint row) { return result_row(row) / p.rows_an_input; }

// A thread takes four quads at once: some of each row.
void stage(uint first_unit, uint units) {
  for (uint first = THREAD; first < 8 * units; first += 4 / kRows * kThreads) {
    Input loaded[4];
    [[unroll]] for (uint i = 0; i < 4; ++i)
      loaded[i] = load_input(input_row(i % kRows), 8 * first_unit + first + i / kRows * kThreads);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint unit = (first + i / kRows * kThreads) / 8;
      if (unit >= units) continue;
      uvec4 bits;
      const uint slot = encode(with_gain(loaded[i], squares[i % kRows]), bits);
      if (slot < kUnitQuads) staged[(i % kRows * kStagedUnits + unit) * kStride + slot] = bits;
    }
  }
}

uvec4 input_quad(uint row, uint unit, uint quad) {
  return staged[(row * kStagedUnits + unit % kStagedUnits) * kStride + quad];
}

void accumulate(Unit first, Unit second, uint unit) {
#ifdef INTEGER_DOT
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    const uvec4 low = input_quad(row, unit, 0), high = input_quad(row, unit, 1);
    const uvec4 summary = input_quad(row, unit, 2);
    sums[row] += vec2(multiply(first, low, high, summary), multiply(second, low, high, summary));
  }
#else
  [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
    const mat2x4 weights = mat2x4(weight_quad(first, quad), weight_quad(second, quad));
    [[unroll]] for (uint row = 0; row < kRows; ++row)
      sums[row] += uintBitsToFloat(input_quad(row, unit, quad)) * weights;
  }
#endif
}

void main() {
  uint expert = 0;
  if (p.experts != 0) {
    const uint choice = result_row(0) / p.choices * 2 * p.choices + result_row(0) % p.choices;
    expert = min(uint(routes[choice]), p.experts - 1);
  }
  const Tile tile = find_tile(kPanelRows, expert);
  const Address first_panel = tile_panel(tile, 0, 0);
  const Address second_panel = tile_panel(tile, 1, 0);
  const uint lane = THREAD % kPanelRows;
  const uint slice = THREAD / kPanelRows;
  const uint units = unit_count();

  // Weights are asked for one turn ahead, and the first ones before the activations.
  Fields first = load_fields(first_panel, lane, min(slice, units - 1));
  Fields second = load_fields(second_panel, lane, min(slice, units - 1));
  // In the end each of the first slices finishes a row.
  const bool finishes = slice < kRows && gl_WorkGroupID.x * kRows + slice < p.rows;
  const vec2 biases = finishes ? load_biases(tile, lane) : vec2(0);
  const vec2 operands = finishes ? load_operands(tile, result_row(slice), lane) : vec2(0);
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    sums[row] = vec2(0);
    squares[row] = 0;
  }
  load_codebook();

  for (uint start = 0; start < units; start += kSlices) {
    if (start % kStagedUnits == 0) {
      if (start != 0) barrier();
      stage(start, min(kStagedUnits, units - start));
      barrier();
    }
    const uint unit = start + slice;
    const Unit first_now = decode(first), second_now = decode(second);
    if (unit + kSlices < units) {
      first = load_fields(first_panel, lane, unit + kSlices);
      second = load_fields(second_panel, lane, unit + kSlices);
    }
    if (unit < units) accumulate(first_now, second_now, unit);
  }

  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    [[unroll]] for (uint gap = kPanelRows; gap < kSubgroup; gap *= 2)
      sums[row] += subgroupShuffleXor(sums[row], gap);
    const uint at = gl_SubgroupID * kRows + row;
    if (gl_SubgroupInvocationID < kPanelRows) subgroup_sums[at * kPanelRows + lane] = sums[row];
    const float all_squares = subgroupAdd(squares[row]);
    if (subgroupElect()) subgroup_squares[at] = all_squares;
  }
  barrier();
  if (!finishes) return;
  vec2 total = vec2(0);
  float all_squares = 0;
  [[unroll]] for (uint i = 0; i < kSubgroups; ++i) {
    total += subgroup_sums[(i * kRows + slice) * kPanelRows + lane];
    all_squares += subgroup_squares[i * kRows + slice];
  }
  finish(tile, result_row(slice), lane, total * norm_factor(all_squares) + biases, operands);
}
