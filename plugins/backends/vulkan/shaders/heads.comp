#version 450
// Normalizes and rotates one head, and stores it: a query as an activation, the rest in the cache.
#include "common.glsl"
#include "cache.glsl"
PARAMETERS(HeadsParameters);

READS(0, float, queries);
READS(1, float, keys);
READS(2, float, values);
READS(3, vec2, rotations);  // a cosine and a sine for each row and pair
READS(4, uint, places);     // of each row: its page * kPageSize + its token
WRITES(0, float, result);
WRITES(1, uint, cached);

uint part;
uint first;

float load(uint dim) {
  return part == 0 ? queries[first + dim] : part == 1 ? keys[first + dim] : values[first + dim];
}

float with_gain(uint dim) {
  const Address gain = p.parts[part].gain;
  return load(dim) * (exists(gain) ? Floats(gain).at[dim] : 1);
}

float rotated(uint dim) {
  if (dim >= p.parts[part].width) return 0;
  const float own = with_gain(dim);
  if (p.parts[part].rotated == 0 || dim >= 2 * p.pairs) return own;
  const bool is_low = p.adjacent != 0 ? dim % 2 == 0 : dim < p.pairs;
  const uint gap = p.adjacent != 0 ? 1 : p.pairs;
  const uint pair = p.adjacent != 0 ? dim / 2 : is_low ? dim : dim - gap;
  const vec2 turn = rotations[gl_WorkGroupID.y * p.pairs + pair];
  return own * turn.x + with_gain(is_low ? dim + gap : dim - gap) * (is_low ? -turn.y : turn.y);
}

void store(uint head, uint dim, vec2 pair) {
  const Cache cache = Cache(p.parts[1].heads, padded(p.parts[1].width), padded(p.parts[2].width));
  const uint place = places[gl_WorkGroupID.y];
  const uint token = place % kPageSize;
  const uint at = head_start(cache, place / kPageSize, head) +
                  (part == 1 ? key_offset(token, dim) : value_offset(cache, token, dim));
  if (p.exact != 0) {
    cached[at] = floatBitsToUint(pair.x);
    cached[at + 1] = floatBitsToUint(pair.y);
    return;
  }
  // Whole pages of values are multiplied, with zeros for what an earlier owner left, so those must
  // be finite. A key still shows that something went wrong.
  const vec2 not_a_number = part == 1 ? pair : vec2(0);
  cached[at / 2] = pack_halves(mix(clamp(pair, -65504, 65504), not_a_number, isnan(pair)));
}

void main() {
  uint head = gl_WorkGroupID.x;
  for (part = 0; part < 2 && head >= p.parts[part].heads; ++part) head -= p.parts[part].heads;
  const uint width = p.parts[part].width;
  first = (gl_WorkGroupID.y * p.parts[part].heads + head) * width;

  float factor = 1;
  if (p.parts[part].epsilon >= 0) {
    float squares = 0;
    for (uint dim = THREAD; dim < width; dim += kThreads) squares += load(dim) * load(dim);
    factor = inversesqrt(workgroup_sum(squares) / width + p.parts[part].epsilon);
  }
  for (uint dim = 2 * THREAD; dim < padded(width); dim += 2 * kThreads) {
    const vec2 pair = vec2(rotated(dim), rotated(dim + 1)) * factor;
    if (part != 0) {
      store(head, dim, pair);
    } else {
      if (dim < width) result[first + dim] = pair.x;
      if (dim + 1 < width) result[first + dim + 1] = pair.y;
    }
  }
}
