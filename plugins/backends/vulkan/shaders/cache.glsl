// Where keys and values lie, counted in elements. A page holds each head's keys and then its
// values. Keys are in runs of 16 dimensions, a page's tokens side by side, and values in rows.
struct Cache {
  uint heads;
  uint key_stride;
  uint value_stride;
};

uint padded(uint dim) { return divide_up(dim, kHeadPadding) * kHeadPadding; }

uint head_start(Cache cache, uint page, uint head) {
  return (page * cache.heads + head) * kPageSize * (cache.key_stride + cache.value_stride);
}

uint key_offset(uint token, uint dim) {
  return (dim / kHeadPadding * kPageSize + token) * kHeadPadding + dim % kHeadPadding;
}

uint value_offset(Cache cache, uint token, uint dim) {
  return kPageSize * cache.key_stride + token * cache.value_stride + dim;
}
