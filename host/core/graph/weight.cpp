#include "host/core/graph/weight.hpp"

#include "host/core/graph/spreading.hpp"
#include "host/core/quantization/quantization.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr size_t kSplitBlockValues = 32;
constexpr size_t kSplitBlockBytes = kSplitBlockValues / 2;

// Neighbouring rows of one of a weight's matrices, with that whole matrix as the file has it.
struct Band {
  std::span<const std::byte> bytes;
  std::span<const std::byte> scales;
  size_t source_height;
  size_t source_width;
  size_t first;
  size_t count;

  size_t source_row_bytes() const { return bytes.size() / source_height; }
};

template <class Visit>
void for_each_band(const Weight& weight, size_t first, size_t count, Visit visit) {
  const size_t height = weight.height();
  const size_t matrices = weight.row_count() / height;
  for (const size_t end = first + count; first < end;) {
    const size_t matrix = first / height;
    const auto share_of = [&](std::span<const std::byte> all) {
      return all.subspan(all.size() / matrices * matrix, all.size() / matrices);
    };
    const bool whole = !weight.stack.empty();
    const Tensor& tensor = whole ? *weight.stack[matrix] : *weight.source;
    const Band band{.bytes = whole ? tensor.bytes : share_of(tensor.bytes),
                    .scales = whole ? tensor.scales : share_of(tensor.scales),
                    .source_height = weight.kept_rows.source_size(height),
                    .source_width = weight.kept_columns.source_size(weight.width()),
                    .first = first % height,
                    .count = std::min(end - first, height - first % height)};
    visit(band);
    first += band.count;
  }
}

template <class Element>
void gather_elements(const Weight& weight, const Band& band, std::byte* out) {
  const size_t row_step = weight.transposed ? 1 : band.source_width;
  const size_t column_step = weight.transposed ? band.source_height : 1;
  std::vector<size_t> starts(band.count);
  for (size_t row = 0; row < band.count; ++row) {
    starts[row] = weight.kept_rows.source_index(band.first + row) * row_step;
  }
  const size_t width = weight.width();
  for (size_t column = 0; column < width; ++column) {
    const size_t offset = weight.kept_columns.source_index(column) * column_step;
    for (size_t row = 0; row < band.count; ++row) {
      const auto value = encodings::element<Element>(band.bytes.data(), starts[row] + offset);
      std::memcpy(out + (row * width + column) * sizeof value, &value, sizeof value);
    }
  }
}

// A byte of safetensors holds values 2i and 2i + 1. In a block, after the scale, i and 16 + i.
void join_mxfp4(std::span<const std::byte> scales, const std::byte* codes, std::byte* out) {
  constexpr size_t kHalf = kSplitBlockBytes / 2;
  for (const std::byte scale : scales) {
    std::array<std::byte, kSplitBlockBytes> mixed;
    for (size_t i = 0; i < kHalf; ++i) {
      mixed[2 * i] = (codes[i] & std::byte{0x0f}) | (codes[kHalf + i] << 4);
      mixed[2 * i + 1] = (codes[i] >> 4) | (codes[kHalf + i] & std::byte{0xf0});
    }
    *out = scale;
    out = std::ranges::copy(mixed, out + 1).out;
    codes += kSplitBlockBytes;
  }
}

// Writes the band's rows in the source's encoding.
void gather(const Weight& weight, const Band& band, std::byte* out) {
  const Encoding& stored = *weight.source->encoding;
  if (weight.transposed || !weight.kept_columns.is_whole()) {
    (stored.block_bytes == 4 ? gather_elements<uint32_t> : gather_elements<uint16_t>)(weight, band,
                                                                                      out);
    return;
  }
  const size_t blocks = weight.width() / kSplitBlockValues;
  for (size_t row = 0; row < band.count; ++row, out += stored.bytes(weight.width())) {
    const size_t index = weight.kept_rows.source_index(band.first + row);
    const std::byte* from = &band.bytes[index * band.source_row_bytes()];
    if (band.scales.empty()) {
      std::memcpy(out, from, band.source_row_bytes());
    } else {
      join_mxfp4(band.scales.subspan(index * blocks, blocks), from, out);
    }
  }
}

// Whether the weight's rows follow each other in the file.
bool is_in_order(const Weight& weight) {
  return weight.stack.empty() && !weight.transposed && weight.kept_rows.is_whole() &&
         weight.kept_columns.is_whole() && weight.source->scales.empty();
}

bool keeps_values(const Weight& weight) {
  return weight.encoding == weight.source->encoding && weight.function == nullptr &&
         weight.column_factors.empty();
}

// The rows in the source's encoding.
std::span<const std::byte> source_rows(const Weight& weight, size_t first, size_t count,
                                       std::vector<std::byte>& scratch) {
  const size_t row_bytes = weight.source->encoding->bytes(weight.width());
  if (is_in_order(weight)) {
    return weight.source->bytes.subspan(first * row_bytes, count * row_bytes);
  }
  scratch.resize(count * row_bytes);
  std::byte* out = scratch.data();
  for_each_band(weight, first, count, [&](const Band& band) {
    gather(weight, band, out);
    out += band.count * row_bytes;
  });
  return scratch;
}

}  // namespace

bool Weight::is_stored() const { return is_in_order(*this) && keeps_values(*this); }

std::span<const std::byte> Weight::rows(size_t first, size_t count,
                                        std::vector<std::byte>& scratch) const {
  const Encoding& stored = *source->encoding;
  if (keeps_values(*this)) return source_rows(*this, first, count, scratch);

  std::vector<std::byte> gathered;
  const std::byte* input = source_rows(*this, first, count, gathered).data();
  scratch.resize(count * row_bytes());
  std::vector<float> values(width());
  for (size_t row = 0; row < count; ++row) {
    widen(stored, input + row * stored.bytes(width()), values);
    if (function != nullptr) std::ranges::transform(values, values.begin(), function);
    std::ranges::transform(values, column_factors, values.begin(), std::multiplies());
    if (spread) spread_row(values);
    if (!round_rows(values, *encoding, &scratch[row * row_bytes()])) {
      fail("the tensor {} holds a value that is not finite or too large for {}", name,
           encoding->name);
    }
  }
  return scratch;
}

void Weight::release(size_t first, size_t count) const {
  if (computed) return;
  for_each_band(*this, first, count, [&](const Band& band) {
    const size_t begin = transposed ? 0 : kept_rows.source_index(band.first);
    const size_t end =
        transposed ? band.source_height : kept_rows.source_index(band.first + band.count - 1) + 1;
    for (const std::span<const std::byte> matrix : {band.bytes, band.scales}) {
      const size_t row = matrix.size() / band.source_height;
      if (row != 0) release_file_pages(matrix.subspan(begin * row, (end - begin) * row));
    }
  });
}

}  // namespace tensai
