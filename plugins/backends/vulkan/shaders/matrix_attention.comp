#version 450
// Attention for prompts, on cooperative matrices. A subgroup takes one matrix's height of queries
// through the cache a page at a time, and a few of its threads do each query's softmax.
#include "common.glsl"
#include "cooperative.glsl"
#include "query_tile.glsl"

layout(constant_id = 5) const uint kM = 16;
layout(constant_id = 6) const uint kN = 16;
layout(constant_id = 7) const uint kK = 16;

DECLARE_LOAD(Left, load_left, float16_t);
DECLARE_LOAD(Sums, load_sums, float);
DECLARE_STORE(float);
spirv_instruction(id = 4457) Right load_right(spirv_by_reference readonly float16_t first, int order, uint stride);

READS(1, float16_t, cached);

const uint kQueries = kSubgroups * kM;
const uint kLanes = kSubgroup / kM;  // for one query
const uint kScoreStride = kPageSize + 4;
const uint kWeightStride = kPageSize + 8;

shared float scores[kQueries * kScoreStride];
shared float16_t weights[kQueries * kWeightStride];

void main() {
  tile = tiles[gl_WorkGroupID.x];
  if (tile.y == 0) return;
  // Never true. Without a plain load, the validation layer does not count the cache as read.
  if (p.splits == 0) result[0] = cached[0];
  const uint place = THREAD / kLanes;
  const uint lane = THREAD % kLanes;
  const uint own_scores = place * kScoreStride;
  const uint own_weights = place * kWeightStride;
  const uint subgroup_scores = gl_SubgroupID * kM * kScoreStride;
  const uint subgroup_weights = gl_SubgroupID * kM * kWeightStride;

  Left tile_queries[kKeyStride / kK];
  [[unroll]] for (uint i = 0; i < kKeyStride / kK; ++i) {
    for (uint dim = lane; dim < kK; dim += kLanes)
      weights[own_weights + dim] = float16_t(query_value(place, i * kK + dim) * p.scale);
    subgroupBarrier();
    tile_queries[i] = load_left(weights[subgroup_weights], kByRows, kWeightStride, SHARED_READ);
    subgroupBarrier();
  }
  Sums sums[kValueStride / kN];
  [[unroll]] for (uint i = 0; i < kValueStride / kN; ++i) sums[i] = all_sums(0);
  float top = kLowest;
  float total = 0;

  const uvec2 reach = reach_at(place);
  const uint end = reach_at(kQueries).y;
  for (uint first = reach_at(0).x / kPageSize * kPageSize; first < end; first += kPageSize) {
    const uint start = page_start(first);
    for (uint token = 0; token < kPageSize; token += kN) {
      Sums dots = all_sums(0);
      [[unroll]] for (uint i = 0; i < kKeyStride / kK; ++i) {
        Right keys = load_right(cached[start + key_offset(token, i * kK)], kByColumns, kHeadPadding);
        dots = multiply_add(tile_queries[i], keys, dots);
      }
      store_sums(scores[subgroup_scores + token], dots, kByRows, kScoreStride, SHARED_WRITE);
    }
    subgroupBarrier();

    const float old_top = top;
    for (uint token = lane; token < kPageSize; token += kLanes)
      top = within(reach, first + token) ? max(top, scores[own_scores + token]) : top;
    [[unroll]] for (uint gap = 1; gap < kLanes; gap *= 2)
      top = max(top, subgroupShuffleXor(top, gap));
    const float fading = exp2(old_top - top);
    total *= fading;
    for (uint token = lane; token < kPageSize; token += kLanes) {
      const float16_t weight =
          float16_t(within(reach, first + token) ? exp2(scores[own_scores + token] - top) : 0);
      weights[own_weights + token] = weight;
      total += weight;
    }
    // The thread that read these scores replaces them with a matrix of each row's fading.
    for (uint column = lane; column < kN; column += kLanes) scores[own_scores + column] = fading;
    subgroupBarrier();

    Sums fadings = load_sums(scores[subgroup_scores], kByRows, kScoreStride, SHARED_READ);
    [[unroll]] for (uint i = 0; i < kValueStride / kN; ++i) sums[i] = multiply_each(sums[i], fadings);
    for (uint token = 0; token < kPageSize; token += kK) {
      Left shares = load_left(weights[subgroup_weights + token], kByRows, kWeightStride, SHARED_READ);
      [[unroll]] for (uint i = 0; i < kValueStride / kN; ++i) {
        Right values =
            load_right(cached[start + value_offset(cache(), token, i * kN)], kByRows, kValueStride);
        sums[i] = multiply_add(shares, values, sums[i]);
      }
    }
    subgroupBarrier();
  }

  [[unroll]] for (uint gap = 1; gap < kLanes; gap *= 2) total += subgroupShuffleXor(total, gap);
  const float factor = softmax_factor(head_at(place), top, total);
  const uint first = line_at(place) * p.value_dim;
  [[unroll]] for (uint i = 0; i < kValueStride / kN; ++i) {
    store_sums(scores[subgroup_scores], sums[i], kByRows, kScoreStride, SHARED_WRITE);
    subgroupBarrier();
    for (uint column = lane; column < kN; column += kLanes) {
      const uint dim = i * kN + column;
      if (place < tile.y && dim < p.value_dim)
        result[first + dim] = scores[own_scores + column] * factor;
    }
    subgroupBarrier();
  }
}
