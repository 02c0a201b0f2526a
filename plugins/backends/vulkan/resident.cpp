#include "resident.hpp"

#include <bit>
#include <cstring>

namespace tensai::vulkan {
namespace {

constexpr size_t kConstantAlignment = 256;
constexpr size_t kBlockBytes = size_t{512} << 20;
constexpr size_t kStagingBytes = size_t{32} << 20;

struct Piece {
  const std::byte* from;
  size_t size;
  size_t offset;

  size_t end() const { return offset + size; }
};

// Fills a block a window at a time.
void upload(Gpu& gpu, std::span<const Piece> pieces, const GpuBuffer& staging,
            const GpuBuffer& block) {
  for (size_t start = 0; start < block.size(); start += staging.size()) {
    const size_t end = std::min(start + staging.size(), block.size());
    for (const Piece& piece : pieces) {
      const size_t first = std::max(start, piece.offset);
      const size_t last = std::min(end, piece.end());
      if (first < last)
        std::memcpy(staging.data() + (first - start), piece.from + (first - piece.offset),
                    last - first);
    }
    transfer_now(gpu, [&](const Commands& commands) {
      commands.copy(staging, block, {0, start, end - start});
    });
  }
}

}  // namespace

Constants::Constants(Gpu& gpu, const std::map<const void*, size_t>& sizes) {
  std::vector<std::vector<Piece>> blocks;
  size_t total = 0;
  for (const auto& [from, size] : sizes) {
    size_t offset = blocks.empty() ? 0 : round_up(blocks.back().back().end(), kConstantAlignment);
    if (blocks.empty() || offset + size > kBlockBytes) {
      blocks.emplace_back();
      offset = 0;
    }
    blocks.back().push_back({static_cast<const std::byte*>(from), size, offset});
    total += size + kConstantAlignment;
  }
  if (blocks.empty()) return;
  const GpuBuffer staging(gpu, std::min(total, kStagingBytes), Residence::host, "copying weights");
  for (const std::vector<Piece>& pieces : blocks) {
    const GpuBuffer& block =
        blocks_.emplace_back(gpu, pieces.back().end(), Residence::device, "weights");
    upload(gpu, pieces, staging, block);
    for (const Piece& piece : pieces) addresses_[piece.from] = block.address() + piece.offset;
  }
}

CacheShape CacheShape::of_state(const Node& state) {
  const Shape& shape = state.result.shape;
  return {shape[0], shape[1], shape[2], state.number("window", size_t{0}),
          state.result.encoding == "F32"};
}

size_t CacheShape::page_bytes() const {
  static_assert(kPageSize == kPageTokens);
  const size_t width = round_up(key_dim, kHeadPadding) + round_up(value_dim, kHeadPadding);
  return heads * kPageSize * width * (exact ? 4 : 2);
}

GpuPages::GpuPages(Gpu& gpu, const Node& state, size_t capacity)
    : gpu_(gpu),
      shape_(state.op == "kv_state" ? CacheShape::of_state(state) : CacheShape{}),
      page_bytes_(page_bytes(state)),
      capacity_(capacity) {}

size_t GpuPages::page_bytes(const Node& state) {
  return state.op == "kv_state" ? CacheShape::of_state(state).page_bytes()
                                : state.result.size() * sizeof(float);
}

void GpuPages::reserve(size_t count) {
  if (count * page_bytes_ <= buffer_.size()) return;
  const size_t range = std::min<size_t>(gpu_.adapter.properties.limits.maxStorageBufferRange,
                                        gpu_.adapter.largest_allocation);
  if (count > range / page_bytes_) {
    throw Error(text("a layer's state outgrew the ", range >> 20,
                     " MiB that this GPU allows in one buffer: lower -kv-memory or -ctx"));
  }
  // Doubling stops at the 128 pages that placement leaves room for.
  const size_t wanted =
      count <= 128 ? std::bit_ceil(std::max<size_t>(count, 4)) : count + count / 8;
  const size_t pages = std::max(count, std::min({wanted, capacity_, range / page_bytes_}));
  GpuBuffer larger(gpu_, pages * page_bytes_, Residence::device, "a layer's state");
  transfer_now(gpu_, [&](const Commands& commands) {
    commands.copy(buffer_, larger, {0, 0, buffer_.size()});
    vk().CmdFillBuffer(commands.handle(), larger.handle(), buffer_.size(), VK_WHOLE_SIZE, 0);
  });
  buffer_ = std::move(larger);
  ++gpu_.moves;
}

void GpuPages::copy_page(uint32_t from, uint32_t to) {
  const std::scoped_lock lock(gpu_.mutex);
  reserve(size_t{std::max(from, to)} + 1);
  transfer_now(gpu_, [&](const Commands& commands) {
    commands.copy(buffer_, buffer_, {from * page_bytes_, to * page_bytes_, page_bytes_});
  });
}

}  // namespace tensai::vulkan
