#version 450
// The columns and values of the largest in each slice of a row, which include the row's largest.
#include "common.glsl"
PARAMETERS(TopParameters);

READS(0, float, x);
WRITES(0, uvec2, candidates);

const uint kOwn = kTopSlice / kThreads;

void main() {
  const uint first = gl_WorkGroupID.x * kTopSlice + THREAD;
  const uint row = gl_WorkGroupID.y * p.width;
  uint ranks[kOwn];  // zero is below every float's
  [[unroll]] for (uint i = 0; i < kOwn; ++i)
    ranks[i] = first + i * kThreads < p.width ? rank_of(x[row + first + i * kThreads]) : 0;
  for (uint place = 0; place < p.count; ++place) {
    uint best = 0;
    uint column = first;
    [[unroll]] for (uint i = 0; i < kOwn; ++i) {
      column = ranks[i] > best ? first + i * kThreads : column;
      best = max(best, ranks[i]);
    }
    // A slice that has run out repeats its first column.
    const uint winner = ~workgroup_max(best == workgroup_max(best) ? ~column : 0);
    [[unroll]] for (uint i = 0; i < kOwn; ++i)
      ranks[i] = first + i * kThreads == winner ? 0 : ranks[i];
    const uint at = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * p.count + place;
    if (THREAD == 0) candidates[at] = uvec2(winner, floatBitsToUint(x[row + winner]));
  }
}
