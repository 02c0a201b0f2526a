// A matmul's workgroup takes a tile of matrix rows in two halves: neighbouring outputs, or the
// same outputs of a gate and of its partner.
#include "activation.glsl"

layout(constant_id = 16) const bool kGated = false;
layout(constant_id = 17) const uint kActivation = kIdentity;
layout(constant_id = 18) const uint kCombine = kAlone;

READS(1, float, operand);
WRITES(0, float, first_result);
WRITES(1, float, second_result);
WRITES(2, float, third_result);

struct Tile {
  uint part;
  uint outputs;
  uint first_output;
  uint half_size;
  uint expert;
};

Tile find_tile(uint half_size, uint expert) {
  const uint index = gl_WorkGroupID.y;
  const uint part = index >= p.parts[2].first_tile ? 2 : index >= p.parts[1].first_tile ? 1 : 0;
  const uint first = (index - p.parts[part].first_tile) * half_size * (kGated ? 1 : 2);
  return Tile(part, p.parts[part].outputs, first, half_size, expert);
}

// The outputs that row `index` of each half belongs to. They may lie past the matrix's end.
uvec2 outputs_at(Tile tile, uint index) {
  return tile.first_output + index + uvec2(0, kGated ? 0 : tile.half_size);
}

MatrixPart part_of(Tile tile, uint side) { return p.parts[kGated ? side : tile.part]; }

// The panel with a row of one half. Past the matrix's end it is the last one.
Address tile_panel(Tile tile, uint side, uint index) {
  const uint panels = divide_up(tile.outputs, kPanelRows);
  const uint panel = min(outputs_at(tile, index)[side] / kPanelRows, panels - 1);
  return panel_address(part_of(tile, side).weights, tile.expert * panels + panel);
}

// What `finish` needs from memory is loaded apart from it, so that the loads can start early.
vec2 load_biases(Tile tile, uint index) {
  const uvec2 at = tile.expert * tile.outputs + min(outputs_at(tile, index), tile.outputs - 1);
  const Address first = part_of(tile, 0).bias, second = part_of(tile, 1).bias;
  return vec2(exists(first) ? Floats(first).at[at.x] : 0,
              exists(second) ? Floats(second).at[at.y] : 0);
}

vec2 load_operands(Tile tile, uint row, uint index) {
  const uvec2 at = row * tile.outputs + min(outputs_at(tile, index), tile.outputs - 1);
  return kCombine == kAlone ? vec2(0) : vec2(operand[at.x], operand[at.y]);
}

// Takes the sums, with their biases, of both halves' row `index`.
void finish(Tile tile, uint row, uint index, vec2 sums, vec2 operands) {
  [[unroll]] for (uint side = 0; side < (kGated ? 1 : 2); ++side) {
    const uint number = outputs_at(tile, index)[side];
    if (number >= tile.outputs) break;
    float value = activate(kActivation, sums[side]);
    if (kGated) value *= sums.y;
    if (kCombine != kAlone) value = combined(kCombine, value, operands[side]);
    const uint at = row * tile.outputs + number;
    // Only plain matmuls share a dispatch.
    if (kGated || kActivation != kIdentity || kCombine != kAlone || tile.part == 0) {
      first_result[at] = value;
    } else if (tile.part == 1) {
      second_result[at] = value;
    } else {
      third_result[at] = value;
    }
  }
}
