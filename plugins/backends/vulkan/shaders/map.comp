#version 450
#include "common.glsl"
#include "activation.glsl"
PARAMETERS(MapParameters);

READS(0, float, x);
READS(1, float, operand);
READS(2, uint, source_rows);
WRITES(0, float, result);

void main() {
  const uint column = gl_GlobalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  if (column >= p.size) return;
  const uint source = p.gathers != 0 ? source_rows[row] : row;
  float value =
      x[source * p.input_size + column / p.count * p.input_width + p.first + column % p.count];
  if (p.is_affine != 0)
    value = (value < p.low ? p.low : value > p.high ? p.high : value) * p.scale + p.offset;
  value = activate(p.activation, value);
  if (p.combine != kAlone) {
    const uint at = column % p.operand_size;
    const float second = exists(p.fixed_operand) ? Floats(p.fixed_operand).at[at]
                                                 : operand[row * p.operand_size + at];
    value = combined(p.combine, value, second);
  }
  result[row * p.size + column] = value;
}
