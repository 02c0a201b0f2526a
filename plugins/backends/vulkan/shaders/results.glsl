// A product's workgroup takes a tile of matrix rows in two halves: neighbouring outputs, or the
// same outputs of a gate and of its partner.
#include "activation.glsl"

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
  const uint first = (index - p.parts[part].first_tile) * half_size * (p.gated != 0 ? 1 : 2);
  return Tile(part, p.parts[part].outputs, first, half_size, expert);
}

// The panel with a row of one half. Past the matrix's end it is the last one.
Address tile_panel(Tile tile, uint side, uint row) {
  const uint panels = divide_up(tile.outputs, kPanelRows);
  const uint number = tile.first_output + row + (p.gated != 0 ? 0 : side * tile.half_size);
  const Address matrix =
      p.gated != 0 && side == 1 ? p.parts[1].weights : p.parts[tile.part].weights;
  return panel_address(matrix, tile.expert * panels + min(number / kPanelRows, panels - 1));
}

float bias_of(Address bias, Tile tile, uint number) {
  return exists(bias) ? Floats(bias).at[tile.expert * tile.outputs + number] : 0;
}

// Takes the sums of both halves' row `index`.
void finish(Tile tile, uint row, uint index, vec2 sums) {
  [[dont_unroll]] for (uint side = 0; side < (p.gated != 0 ? 1 : 2); ++side) {
    const uint number = tile.first_output + side * tile.half_size + index;
    if (number >= tile.outputs) break;
    float value = side == 0 ? sums.x : sums.y;
    value = activate(p.activation, value + bias_of(p.parts[tile.part].bias, tile, number));
    if (p.gated != 0) value *= sums.y + bias_of(p.parts[1].bias, tile, number);
    const uint at = row * tile.outputs + number;
    if (p.combine != kAlone) value = combined(p.combine, value, operand[at]);
    if (tile.part == 0) {
      first_result[at] = value;
    } else if (tile.part == 1) {
      second_result[at] = value;
    } else {
      third_result[at] = value;
    }
  }
}
