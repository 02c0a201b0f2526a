#version 450
// Matrices times many rows. Each step decodes a few units of the tile's matrix rows into shared
// memory, in the form of the activations, while the next step's are on their way.
#include "common.glsl"
#ifdef COOPERATIVE_MATRIX
#include "cooperative.glsl"
#endif
PARAMETERS(MatmulParameters);
#define PREPARED
#include "inputs.glsl"
#include "weights.glsl"
#include "results.glsl"

layout(constant_id = 19) const uint kRows = 64;

READS(0, uvec4, prepared);
READS(2, uint, groups);  // as group_experts writes them
READS(3, float, factors);

const uint kHeight = kThreads / 2;  // in matrix rows
const uint kHalf = kHeight / 2;
const uint kStepUnits = kForm == kFloats ? 1 : 2;
const uint kStepQuads = kStepUnits * kUnitQuads;
const uint kStride = kStepQuads + 1;  // odd, so that neighbouring rows lie in other banks
const uint kCopies = (kRows * kStepQuads + kThreads - 1) / kThreads;

shared uvec4 weights[kHeight * kStride];
shared uvec4 inputs[kRows * kStride];
shared uint result_rows[kRows];  // past the tile's last row, that one is repeated
shared float row_factors[kRows];

uint row_count;

void finish_row(Tile tile, uint row, uint index, vec2 sums, vec2 biases, vec2 operands) {
  if (row < row_count)
    finish(tile, result_rows[row], index, sums * row_factors[row] + biases, operands);
}

#if defined(COOPERATIVE_MATRIX)

layout(constant_id = 20) const uint kM = 16;
layout(constant_id = 21) const uint kN = 16;
layout(constant_id = 22) const uint kK = 16;

DECLARE_LOAD(Left, load_left, uvec4);
DECLARE_LOAD(Right, load_right, uvec4);
DECLARE_STORE(uvec4);

// A subgroup has one matrix's height of each half, for a share of the rows.
const uint kAcross = kHalf / kM;
const uint kWide = kRows / kN / (kSubgroups / kAcross);
Sums first_sums[kWide];
Sums second_sums[kWide];

uint first_index() { return gl_SubgroupID % kAcross * kM; }
uint first_row(uint i) { return (gl_SubgroupID / kAcross * kWide + i) * kN; }

void clear_sums() {
  [[unroll]] for (uint i = 0; i < kWide; ++i) {
    first_sums[i] = all_sums(0);
    second_sums[i] = all_sums(0);
  }
}

uvec2 as_halves(vec4 values) {
  return uvec2(packFloat2x16(f16vec2(values.xy)), packFloat2x16(f16vec2(values.zw)));
}

void store_unit(Unit unit, uint at) {
  [[unroll]] for (uint i = 0; i < 4; ++i)
    weights[at + i] =
        uvec4(as_halves(weight_quad(unit, 2 * i)), as_halves(weight_quad(unit, 2 * i + 1)));
}

void accumulate() {
  [[unroll]] for (uint quad = 0; quad < kStepQuads; quad += kK / 8) {
    const uint at = first_index() * kStride + quad;
    Left first = load_left(weights[at], kByRows, kStride, SHARED_READ);
    Left second = load_left(weights[at + kHalf * kStride], kByRows, kStride, SHARED_READ);
    [[unroll]] for (uint i = 0; i < kWide; ++i) {
      Right rows =
          load_right(inputs[first_row(i) * kStride + quad], kByColumns, kStride, SHARED_READ);
      first_sums[i] = multiply_add(first, rows, first_sums[i]);
      second_sums[i] = multiply_add(second, rows, second_sums[i]);
    }
  }
}

// Which thread holds which sum is the device's secret, so they pass through the weights' memory.
// From there a thread takes one output of each half, for several rows.
void finish_sums(Tile tile) {
  const uint kQuads = kM * kN / 4;
  const uint kOwn = kM * kN / kSubgroup;
  const uint mine = gl_SubgroupID * 2 * kQuads;
  const uint index = first_index() + gl_SubgroupInvocationID % kM;
  const vec2 biases = load_biases(tile, index);
  [[unroll]] for (uint i = 0; i < kWide; ++i) {
    const uint row = first_row(i) + gl_SubgroupInvocationID / kM;
    vec2 operands[kOwn];
    [[unroll]] for (uint n = 0; n < kOwn; ++n)
      operands[n] = load_operands(tile, result_rows[row + n * kSubgroup / kM], index);
    store_sums(weights[mine], first_sums[i], kByColumns, kM / 4, SHARED_WRITE);
    store_sums(weights[mine + kQuads], second_sums[i], kByColumns, kM / 4, SHARED_WRITE);
    subgroupBarrier();
    [[unroll]] for (uint n = 0; n < kOwn; ++n) {
      const uint at = n * kSubgroup + gl_SubgroupInvocationID;
      const uvec2 bits =
          uvec2(weights[mine + at / 4][at % 4], weights[mine + kQuads + at / 4][at % 4]);
      finish_row(tile, row + n * kSubgroup / kM, index, uintBitsToFloat(bits), biases, operands[n]);
    }
    subgroupBarrier();
  }
}

#else

// A thread has two matrix rows of each half, for an eighth of the rows.
const uint kAcross = kHalf / 2;
const uint kOwnRows = kRows / 8;
vec4 sums[kOwnRows];

uint own_weights(uint i) { return (THREAD % kAcross + i * kAcross) * kStride; }
uint own_row(uint i) { return THREAD / kAcross * kOwnRows + i; }

void clear_sums() {
  [[unroll]] for (uint i = 0; i < kOwnRows; ++i) sums[i] = vec4(0);
}

#ifdef INTEGER_DOT
void store_unit(Unit unit, uint at) {
  weights[at] = unit.levels[0];
  weights[at + 1] = unit.levels[1];
  weights[at + 2] = floatBitsToUint(vec4(unit.steps, unit.offsets));
}

void accumulate() {
  for (uint quad = 0; quad < kStepQuads; quad += kUnitQuads) {
    Unit units[4];
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint at = own_weights(i) + quad;
      const vec4 scales = uintBitsToFloat(weights[at + 2]);
      units[i] = Unit(uvec4[](weights[at], weights[at + 1]), scales.xy, scales.zw, Address(0), 0);
    }
    [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
      const uint at = own_row(row) * kStride + quad;
      const uvec4 low = inputs[at], high = inputs[at + 1], summary = inputs[at + 2];
      [[unroll]] for (uint i = 0; i < 4; ++i)
        sums[row][i] += multiply(units[i], low, high, summary);
    }
  }
}
#else
void store_unit(Unit unit, uint at) {
  [[unroll]] for (uint i = 0; i < 8; ++i) weights[at + i] = floatBitsToUint(weight_quad(unit, i));
}

// A step is summed apart, which loses fewer digits than one long chain of additions.
void accumulate() {
  vec4 step_sums[kOwnRows];
  [[unroll]] for (uint row = 0; row < kOwnRows; ++row) step_sums[row] = vec4(0);
  [[dont_unroll]] for (uint quad = 0; quad < kStepQuads; ++quad) {
    mat4 columns;
    [[unroll]] for (uint i = 0; i < 4; ++i)
      columns[i] = uintBitsToFloat(weights[own_weights(i) + quad]);
    columns = transpose(columns);
    [[unroll]] for (uint row = 0; row < kOwnRows; ++row) {
      const vec4 values = uintBitsToFloat(inputs[own_row(row) * kStride + quad]);
      [[unroll]] for (uint i = 0; i < 4; ++i) step_sums[row] += columns[i] * values[i];
    }
  }
  [[unroll]] for (uint row = 0; row < kOwnRows; ++row) sums[row] += step_sums[row];
}
#endif

// Moving the sums down keeps them in registers without a copy of `finish` for each.
void finish_sums(Tile tile) {
  [[dont_unroll]] for (uint turn = 0; turn < 2 * kOwnRows; ++turn) {
    const uint row = own_row(turn / 2), index = THREAD % kAcross + turn % 2 * kAcross;
    finish_row(tile, row, index, turn % 2 == 0 ? sums[0].xz : sums[0].yw, load_biases(tile, index),
               load_operands(tile, result_rows[row], index));
    if (turn % 2 == 0) continue;
    [[unroll]] for (uint i = 1; i < kOwnRows; ++i) sums[i - 1] = sums[i];
  }
}

#endif

void main() {
  const uint group = gl_WorkGroupID.x;
  const bool routed = p.experts != 0;
  const uint first = routed ? groups[3 * group + 1] : group * kRows;
  row_count = routed ? groups[3 * group + 2] : min(kRows, p.rows - first);
  if (row_count == 0) return;
  const Tile tile = find_tile(kHalf, routed ? groups[3 * group] : 0);
  for (uint row = THREAD; row < kRows; row += kThreads) {
    const uint member = first + min(row, row_count - 1);
    const uint result_row = routed ? groups[member] : member;
    result_rows[row] = result_row;
    row_factors[row] = factors[result_row / p.rows_an_input];
  }
  load_codebook();
  barrier();

  const uint units = unit_count();
  const uint matrix_row = THREAD % kHeight;
  const uint own_unit = THREAD / kHeight;
  const Address panel = tile_panel(tile, matrix_row / kHalf, matrix_row % kHalf);
  uint sources[kCopies];
  [[unroll]] for (uint i = 0; i < kCopies; ++i) {
    const uint quad = THREAD + i * kThreads;
    const uint row = result_rows[min(quad / kStepQuads, kRows - 1)] / p.rows_an_input;
    sources[i] = row * prepared_units() * kUnitQuads + quad % kStepQuads;
  }

  clear_sums();
  Fields fields;
  uvec4 copies[kCopies];
  const uint steps = prepared_units() / kStepUnits;
  [[dont_unroll]] for (uint step = 0; step <= steps; ++step) {
    if (step != 0) {
      if (own_unit < kStepUnits)
        store_unit(decode(fields), matrix_row * kStride + own_unit * kUnitQuads);
      [[unroll]] for (uint i = 0; i < kCopies; ++i) {
        const uint quad = THREAD + i * kThreads;
        if (quad < kRows * kStepQuads) inputs[quad + quad / kStepQuads] = copies[i];
      }
    }
    barrier();
    if (step != steps) {
      // A unit past the end repeats the last, and meets zeros.
      const uint unit = kForm == kTwoHalves ? step : min(step * kStepUnits + own_unit, units - 1);
      if (own_unit < kStepUnits) fields = load_fields(panel, THREAD % kPanelRows, unit);
      [[unroll]] for (uint i = 0; i < kCopies; ++i)
        copies[i] = prepared[sources[i] + step * kStepQuads];
    }
    if (step != 0) accumulate();
    barrier();
  }
  finish_sums(tile);
}
