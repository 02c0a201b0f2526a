#version 450
#include "common.glsl"
#include "softmax.glsl"

READS(0, float, partials);
WRITES(0, float, result);

shared vec2 tops_and_totals[kMostSplits];

void main() {
  const uint line = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  const uint stride = p.value_dim + 2;
  const uint first = line * p.splits * stride;
  if (THREAD < kMostSplits) {
    const uint at = first + THREAD * stride + p.value_dim;
    tops_and_totals[THREAD] =
        THREAD < p.splits ? vec2(partials[at], partials[at + 1]) : vec2(kLowest, 0);
  }
  barrier();
  float top = kLowest;
  for (uint split = 0; split < p.splits; ++split) top = max(top, tops_and_totals[split].x);
  for (uint dim = THREAD; dim < p.value_dim; dim += kThreads) {
    vec2 sum_and_total = vec2(0);
    // Eight loads at once. Those past the last split count for nothing.
    for (uint split = 0; split < p.splits; split += 8) {
      float sums[8];
      [[unroll]] for (uint i = 0; i < 8; ++i)
        sums[i] = partials[first + min(split + i, p.splits - 1) * stride + dim];
      [[unroll]] for (uint i = 0; i < 8; ++i) {
        const vec2 own = tops_and_totals[split + i];
        sum_and_total += exp2(own.x - top) * vec2(sums[i], own.y);
      }
    }
    result[line * p.value_dim + dim] =
        sum_and_total.x * softmax_factor(gl_WorkGroupID.x, top, sum_and_total.y);
  }
}
