// A workgroup takes one KV head for a tile of one sequence's queries, which are numbered by row and
// then by their place in the group that shares that head.
#include "cache.glsl"
#include "softmax.glsl"

layout(constant_id = 3) const uint kKeyStride = 64;
layout(constant_id = 4) const uint kValueStride = 64;

READS(0, float, queries);
READS(2, uvec4, tiles);    // the first query, the count, and where the sequence's pages start
READS(3, uvec2, reaches);  // of each row: the first position it sees, and the end
READS(4, uint, pages);
WRITES(0, float, result);

uvec4 tile;

Cache cache() { return Cache(p.kv_heads, kKeyStride, kValueStride); }

// Places past the tile's end repeat its last query.
uint query_at(uint place) { return tile.x + min(place, tile.y - 1); }
uint head_at(uint place) { return gl_WorkGroupID.y * p.group + query_at(place) % p.group; }
uint line_at(uint place) {
  return query_at(place) / p.group * p.group * p.kv_heads + head_at(place);
}
uvec2 reach_at(uint place) { return reaches[query_at(place) / p.group]; }

float query_value(uint place, uint dim) {
  return dim < p.key_dim ? queries[line_at(place) * p.key_dim + dim] : 0;
}

bool within(uvec2 reach, uint position) { return position >= reach.x && position < reach.y; }

uint page_start(uint position) {
  return head_start(cache(), pages[tile.z + position / kPageSize], gl_WorkGroupID.y);
}
