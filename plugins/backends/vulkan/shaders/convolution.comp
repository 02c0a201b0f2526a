#version 450
// A page holds the inputs before a position, oldest first.
#include "common.glsl"
#include "activation.glsl"
PARAMETERS(ConvolutionParameters);

READS(0, float, x);
READS(1, uvec4, steps);  // of each row: the rows before it, and the pages before those and after it
WRITES(0, float, result);
WRITES(1, float, state);

void main() {
  const uint channel = gl_GlobalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  if (channel >= p.channels) return;
  const uvec4 own = steps[row];
  float sum = 0;
  for (uint tap = 0; tap < p.taps; ++tap) {
    const uint age = p.taps - 1 - tap;
    float value = 0;
    if (age <= own.x) {
      value = x[(row - age) * p.channels + channel];
    } else if (own.y != kNoPage) {
      value = state[(own.y * (p.taps - 1) + tap + own.x) * p.channels + channel];
    }
    if (own.z != kNoPage && tap != 0)
      state[(own.z * (p.taps - 1) + tap - 1) * p.channels + channel] = value;
    sum += value * Floats(p.weights).at[channel * p.taps + tap];
  }
  result[row * p.channels + channel] = activate(p.activation, sum);
}
