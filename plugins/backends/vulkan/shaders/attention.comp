#version 450
// Attention with a running softmax. In a block of positions a thread first scores one key, then
// adds eight dimensions of some of the values. Splits take the blocks in turn.
#include "common.glsl"
#include "query_tile.glsl"

layout(constant_id = 5) const uint kQueries = 8;
layout(constant_id = 6) const bool kExact = false;

READS(1, uvec4, cached);

const uint kColumns = kValueStride / 8;
const uint kShares = kThreads / kColumns;
// With few queries, waiting for memory takes longer than the arithmetic.
const uint kValueLoads = kQueries == 1 ? 8 : kQueries == 4 ? 4 : 2;
const uint kKeyLoads = kKeyStride % (8 * kValueLoads) == 0 ? kValueLoads : 2;

shared vec4 tile_queries[kQueries * kKeyStride / 4];
shared float subgroup_tops[kQueries * kSubgroups];
shared float weights[kQueries * kKeyBlock];
shared vec4 shares[2 * kThreads];

// Eight numbers as they are stored. Loops load several of these before they wait for one.
struct Eight {
  uvec4 first;
  uvec4 second;
};

Eight load_eight(uint at) {
  return kExact ? Eight(cached[at / 4], cached[at / 4 + 1]) : Eight(cached[at / 8], uvec4(0));
}

mat2x4 floats_of(Eight stored) {
  if (kExact) return mat2x4(uintBitsToFloat(stored.first), uintBitsToFloat(stored.second));
  return mat2x4(unpack_halves(stored.first.xy), unpack_halves(stored.first.zw));
}

void write_query(uint place, float top, float own_total, mat2x4 sums) {
  const float total = workgroup_sum(own_total);
  shares[2 * THREAD] = sums[0];
  shares[2 * THREAD + 1] = sums[1];
  barrier();
  // A split leaves its sums, its top and its total for merge_splits.
  const bool whole = p.splits == 1;
  const uint first = whole ? line_at(place) * p.value_dim
                           : (line_at(place) * p.splits + gl_WorkGroupID.z) * (p.value_dim + 2);
  const float factor = whole ? softmax_factor(head_at(place), top, total) : 1;
  for (uint dim = THREAD; dim < p.value_dim; dim += kThreads) {
    float sum = 0;
    for (uint share = 0; share < kShares; ++share)
      sum += shares[2 * share * kColumns + dim / 4][dim % 4];
    result[first + dim] = sum * factor;
  }
  if (!whole && THREAD < 2) result[first + p.value_dim + THREAD] = THREAD == 0 ? top : total;
}

void main() {
  tile = tiles[gl_WorkGroupID.x];
  if (tile.y == 0) return;
  for (uint quad = THREAD; quad < kQueries * kKeyStride / 4; quad += kThreads) {
    vec4 values;
    [[unroll]] for (uint i = 0; i < 4; ++i)
      values[i] = query_value(4 * quad / kKeyStride, 4 * quad % kKeyStride + i);
    tile_queries[quad] = values * p.scale;
  }
  uvec2 own_reaches[kQueries];
  float tops[kQueries];
  float totals[kQueries];
  mat2x4 sums[kQueries];
  [[unroll]] for (uint q = 0; q < kQueries; ++q) {
    own_reaches[q] = reach_at(q);
    tops[q] = kLowest;
    totals[q] = 0;
    sums[q] = mat2x4(0);
  }
  const uvec2 reach = uvec2(own_reaches[0].x, own_reaches[kQueries - 1].y);
  barrier();

  for (uint block = (reach.x / kKeyBlock + gl_WorkGroupID.z) * kKeyBlock; block < reach.y;
       block += p.splits * kKeyBlock) {
    const uint position = block + THREAD;
    float scores[kQueries];
    [[unroll]] for (uint q = 0; q < kQueries; ++q) scores[q] = 0;
    if (within(reach, position)) {
      const uint start = page_start(position);
      for (uint dim = 0; dim < kKeyStride; dim += 8 * kKeyLoads) {
        Eight keys[kKeyLoads];
        [[unroll]] for (uint i = 0; i < kKeyLoads; ++i)
          keys[i] = load_eight(start + key_offset(position % kPageSize, dim + 8 * i));
        [[unroll]] for (uint i = 0; i < kKeyLoads; ++i) {
          const mat2x4 key = floats_of(keys[i]);
          [[unroll]] for (uint q = 0; q < kQueries; ++q) {
            const uint at = (q * kKeyStride + dim) / 4 + 2 * i;
            scores[q] += dot(key[0], tile_queries[at]) + dot(key[1], tile_queries[at + 1]);
          }
        }
      }
    }
    [[unroll]] for (uint q = 0; q < kQueries; ++q) {
      const float top = subgroupMax(within(own_reaches[q], position) ? scores[q] : kLowest);
      if (subgroupElect()) subgroup_tops[q * kSubgroups + gl_SubgroupID] = top;
    }
    barrier();
    [[unroll]] for (uint q = 0; q < kQueries; ++q) {
      float top = tops[q];
      [[dont_unroll]] for (uint i = 0; i < kSubgroups; ++i)
        top = max(top, subgroup_tops[q * kSubgroups + i]);
      const float fading = exp2(tops[q] - top);
      const float weight = within(own_reaches[q], position) ? exp2(scores[q] - top) : 0;
      weights[q * kKeyBlock + THREAD] = weight;
      tops[q] = top;
      totals[q] = totals[q] * fading + weight;
      sums[q] *= fading;
    }
    barrier();
    const uint begin = max(block, reach.x);
    const uint end = min(block + kKeyBlock, reach.y);
    const uvec2 starts = uvec2(page_start(begin), page_start(end - 1));
    const uint share = THREAD / kColumns;
    for (uint first = begin + share; first < end && share < kShares;
         first += kValueLoads * kShares) {
      Eight values[kValueLoads];
      [[unroll]] for (uint i = 0; i < kValueLoads; ++i) {
        const uint seen = min(first + i * kShares, end - 1);
        values[i] = load_eight((seen < block + kPageSize ? starts.x : starts.y) +
                               value_offset(cache(), seen % kPageSize, THREAD % kColumns * 8));
      }
      [[unroll]] for (uint i = 0; i < kValueLoads; ++i) {
        const uint seen = first + i * kShares;
        if (seen >= end) continue;
        const mat2x4 value = floats_of(values[i]);
        [[unroll]] for (uint q = 0; q < kQueries; ++q)
          sums[q] += value * weights[q * kKeyBlock + seen - block];
      }
    }
  }

  [[dont_unroll]] for (uint place = 0; place < tile.y; ++place) {
    write_query(place, tops[0], totals[0], sums[0]);
    [[unroll]] for (uint q = 1; q < kQueries; ++q) {
      tops[q - 1] = tops[q];
      totals[q - 1] = totals[q];
      sums[q - 1] = sums[q];
    }
  }
}
