#version 450
#include "common.glsl"
PARAMETERS(ExpertSumParameters);

READS(0, float, x);
READS(1, float, routes);
READS(2, float, operand);
WRITES(0, float, result);

void main() {
  const uint column = gl_GlobalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  if (column >= p.width) return;
  float sum = 0;
  for (uint i = 0; i < p.choices; ++i)
    sum += x[(row * p.choices + i) * p.width + column] * routes[(2 * row + 1) * p.choices + i];
  const uint at = row * p.width + column;
  result[at] = p.combine == kAlone ? sum : combined(p.combine, sum, operand[at]);
}
