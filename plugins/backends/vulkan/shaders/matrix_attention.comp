#version 450
// Attention for prompts, on cooperative matrices. A subgroup takes one square's height of queries
// through the cache a page at a time, and a few of its threads do each query's softmax.
#include "cooperative.glsl"
#include "common.glsl"
#include "query_tile.glsl"

layout(constant_id = 5) const uint kSide = 16;

READS(1, float16_t, cached);

const uint kQueries = kSubgroups * kSide;
const uint kLanes = kSubgroup / kSide;  // for one query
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
  const uint subgroup_scores = gl_SubgroupID * kSide * kScoreStride;
  const uint subgroup_weights = gl_SubgroupID * kSide * kWeightStride;

  Left tile_queries[kKeyStride / kSide];
  [[unroll]] for (uint i = 0; i < kKeyStride / kSide; ++i) {
    for (uint dim = lane; dim < kSide; dim += kLanes)
      weights[own_weights + dim] = float16_t(query_value(place, i * kSide + dim) * p.scale);
    barrier();
    coopMatLoad(tile_queries[i], weights, subgroup_weights, kWeightStride, BY_ROWS);
    barrier();
  }
  Sums sums[kValueStride / kSide];
  [[unroll]] for (uint i = 0; i < kValueStride / kSide; ++i) sums[i] = Sums(0);
  float top = kLowest;
  float total = 0;

  const uvec2 reach = reach_at(place);
  const uint end = reach_at(kQueries).y;
  for (uint first = reach_at(0).x / kPageSize * kPageSize; first < end; first += kPageSize) {
    const uint start = page_start(first);
    for (uint token = 0; token < kPageSize; token += kSide) {
      Sums square = Sums(0);
      [[unroll]] for (uint i = 0; i < kKeyStride / kSide; ++i) {
        Right keys;
        coopMatLoad(keys, cached, start + key_offset(token, i * kSide), kHeadPadding, BY_COLUMNS);
        square = coopMatMulAdd(tile_queries[i], keys, square);
      }
      coopMatStore(square, scores, subgroup_scores + token, kScoreStride, BY_ROWS);
    }
    barrier();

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
    // The thread that read these scores replaces them with a square of each row's fading.
    for (uint column = lane; column < kSide; column += kLanes) scores[own_scores + column] = fading;
    barrier();

    Sums fadings;
    coopMatLoad(fadings, scores, subgroup_scores, kScoreStride, BY_ROWS);
    [[unroll]] for (uint i = 0; i < kValueStride / kSide; ++i) sums[i] = sums[i] * fadings;
    for (uint token = 0; token < kPageSize; token += kSide) {
      Left shares;
      coopMatLoad(shares, weights, subgroup_weights + token, kWeightStride, BY_ROWS);
      [[unroll]] for (uint i = 0; i < kValueStride / kSide; ++i) {
        Right values;
        coopMatLoad(values, cached, start + value_offset(cache(), token, i * kSide),
                    kValueStride, BY_ROWS);
        sums[i] = coopMatMulAdd(shares, values, sums[i]);
      }
    }
    barrier();
  }

  [[unroll]] for (uint gap = 1; gap < kLanes; gap *= 2) total += subgroupShuffleXor(total, gap);
  const float factor = softmax_factor(head_at(place), top, total);
  const uint first = line_at(place) * p.value_dim;
  [[unroll]] for (uint i = 0; i < kValueStride / kSide; ++i) {
    coopMatStore(sums[i], scores, subgroup_scores, kScoreStride, BY_ROWS);
    barrier();
    for (uint column = lane; column < kSide; column += kLanes) {
      const uint dim = i * kSide + column;
      if (place < tile.y && dim < p.value_dim)
        result[first + dim] = scores[own_scores + column] * factor;
    }
    barrier();
  }
}
