#version 450
// The gated delta rule. Eight threads keep one value dimension's column of the state in registers
// through all of a sequence's rows.
#include "common.glsl"
PARAMETERS(DeltaParameters);

layout(constant_id = 3) const uint kKeyDim = 128;

READS(0, float, queries);
READS(1, float, keys);
READS(2, float, values);
READS(3, float, log_decays);
READS(4, float, betas);
READS(5, uvec4, steps);  // as in convolution.comp, and after those each sequence's rows
WRITES(0, float, result);
WRITES(1, float, state);

const uint kOwn = (kKeyDim + 7) / 8;

float sum_of_eight(float value) {
  [[unroll]] for (uint gap = 1; gap < 8; gap *= 2) value += subgroupShuffleXor(value, gap);
  return value;
}

bool is_inside(uint dim) { return kKeyDim % 8 == 0 || dim < kKeyDim; }

void main() {
  const uint lane = THREAD % 8;
  const uint head = gl_WorkGroupID.y;
  // Spare threads repeat the last column, so that whole subgroups shuffle.
  const uint wanted = (gl_WorkGroupID.x * kThreads + THREAD) / 8;
  const uint column = head * p.value_dim + min(wanted, p.value_dim - 1);
  const uint columns = p.heads * p.value_dim;
  const uint key_head = p.tiled != 0 ? head % p.key_heads : head / (p.heads / p.key_heads);
  const uvec2 rows = steps[p.rows + gl_WorkGroupID.z].xy;

  float entries[kOwn];
  const uint before = steps[rows.x].y;
  [[unroll]] for (uint i = 0; i < kOwn; ++i) {
    const uint dim = 8 * i + lane;
    const bool is_stored = before != kNoPage && is_inside(dim);
    entries[i] = is_stored ? state[(before * columns + column) * kKeyDim + dim] : 0;
  }
  for (uint row = rows.x; row < rows.y; ++row) {
    const uint first = (row * p.key_heads + key_head) * kKeyDim + lane;
    // All of a row's loads come first, so that it waits for memory once.
    float key[kOwn];
    float query[kOwn];
    [[unroll]] for (uint i = 0; i < kOwn; ++i) {
      key[i] = is_inside(8 * i + lane) ? keys[first + 8 * i] : 0;
      query[i] = is_inside(8 * i + lane) ? queries[first + 8 * i] : 0;
    }
    const float value = values[row * columns + column];
    const float beta = betas[row * p.heads + head];
    const uint after = steps[row].z;
    const float decay = exp(log_decays[row * p.heads + head]);

    float recalled = 0;
    [[unroll]] for (uint i = 0; i < kOwn; ++i) {
      entries[i] *= decay;
      recalled += entries[i] * key[i];
    }
    const float change = beta * (value - sum_of_eight(recalled));
    float answer = 0;
    [[unroll]] for (uint i = 0; i < kOwn; ++i) {
      entries[i] += key[i] * change;
      answer += entries[i] * query[i];
    }
    answer = sum_of_eight(answer);
    if (wanted < p.value_dim && lane == 0) result[row * columns + column] = answer;
    if (wanted < p.value_dim && after != kNoPage) {
      [[unroll]] for (uint i = 0; i < kOwn; ++i) {
        if (is_inside(8 * i + lane))
          state[(after * columns + column) * kKeyDim + 8 * i + lane] = entries[i];
      }
    }
  }
}
