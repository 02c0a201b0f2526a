#version 450
#include "common.glsl"
PARAMETERS(NormParameters);

layout(constant_id = 3) const uint kOwn = 1;  // values for each thread

READS(0, float, x);
READS(1, float, operand);
WRITES(0, float, result);

uint column(uint i) { return i * kThreads + THREAD; }
bool is_inside(uint i) { return column(i) < p.width; }

void main() {
  const uint first = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * p.width;
  float values[kOwn];
  [[unroll]] for (uint i = 0; i < kOwn; ++i) values[i] = is_inside(i) ? x[first + column(i)] : 0;
  float mean = 0;
  if (p.centered != 0) {
    [[unroll]] for (uint i = 0; i < kOwn; ++i) mean += values[i];
    mean = workgroup_sum(mean) / p.divisor;
  }
  float squares = 0;
  [[unroll]] for (uint i = 0; i < kOwn; ++i) {
    values[i] = is_inside(i) ? values[i] - mean : 0;
    squares += values[i] * values[i];
  }
  const float factor = inversesqrt(workgroup_sum(squares) / p.divisor + p.epsilon);
  // All loads come before the first store, which might alias them for all the compiler knows.
  [[unroll]] for (uint i = 0; i < kOwn; ++i) {
    const uint at = min(column(i), p.width - 1);
    values[i] *= factor;
    if (exists(p.gain)) values[i] *= Floats(p.gain).at[at];
    if (exists(p.bias)) values[i] += Floats(p.bias).at[at];
    if (p.combine != kAlone) values[i] = combined(p.combine, values[i], operand[first + at]);
  }
  [[unroll]] for (uint i = 0; i < kOwn; ++i) {
    if (is_inside(i)) result[first + column(i)] = values[i];
  }
}
