#version 450
#include "common.glsl"
PARAMETERS(HadamardParameters);

READS(0, float, x);
WRITES(0, float, result);

shared float values[kLargestHadamard];

float with_sign(float value, uint column) {
  const bool negated =
      exists(p.negated) && (Words(p.negated).at[column / 32] >> column % 32 & 1) != 0;
  return negated ? -value : value;
}

void main() {
  const uint first_column = gl_WorkGroupID.x * p.block % p.width;
  const uint line = gl_WorkGroupID.y * p.size + gl_WorkGroupID.x * p.block - first_column;
  const uint run = p.width / (p.outer * p.inner);
  for (uint i = THREAD; i < p.block; i += kThreads) {
    const uint column = first_column + i;
    const uint source =
        (column / run % p.outer * p.inner + column / run / p.outer) * run + column % run;
    const float value = x[line + source] * inversesqrt(float(p.block));
    values[i] = p.undoes != 0 ? value : with_sign(value, column);
  }
  for (uint gap = 1; gap < p.block; gap *= 2) {
    barrier();
    for (uint pair = THREAD; pair < p.block / 2; pair += kThreads) {
      const uint low = 2 * pair - (pair & (gap - 1));
      const float a = values[low], b = values[low + gap];
      values[low] = a + b;
      values[low + gap] = a - b;
    }
  }
  barrier();
  for (uint i = THREAD; i < p.block; i += kThreads)
    result[line + first_column + i] =
        p.undoes != 0 ? with_sign(values[i], first_column + i) : values[i];
}
