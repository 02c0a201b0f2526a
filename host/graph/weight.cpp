#include "host/graph/weight.hpp"

#include "host/graph/rounding.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

template <class Element>
void gather_columns(const Tensor& tensor, size_t first, size_t count, std::byte* out) {
  const size_t height = tensor.shape[tensor.shape.size() - 2];
  const size_t width = tensor.shape.back();
  for (size_t row = 0; row < height; ++row) {
    for (size_t column = 0; column < count; ++column) {
      const auto value =
          encodings::element<Element>(tensor.bytes.data(), row * width + first + column);
      std::memcpy(out + (column * height + row) * sizeof value, &value, sizeof value);
    }
  }
}

}  // namespace

std::span<const std::byte> Weight::rows(size_t first, size_t count,
                                        std::vector<std::byte>& scratch) const {
  const Encoding& stored = *source->encoding;
  const size_t stored_row = stored.bytes(width());
  if (is_stored()) return source->bytes.subspan(first * stored_row, count * stored_row);

  const std::byte* input = source->bytes.data() + first * stored_row;
  std::vector<std::byte> columns(transposed ? count * stored_row : 0);
  if (transposed) {
    const auto gather =
        stored.block_bytes == 4 ? gather_columns<uint32_t> : gather_columns<uint16_t>;
    gather(*source, first, count, columns.data());
    input = columns.data();
  }
  if (encoding == &stored) return scratch = std::move(columns);

  scratch.resize(count * row_bytes());
  std::vector<float> values(width());
  for (size_t row = 0; row < count; ++row) {
    stored.decode(input + row * stored_row, width(), values.data());
    if (!round_row(values, *encoding, &scratch[row * row_bytes()])) {
      fail("the tensor {} holds a value that is not finite or too large for {}", name,
           encoding->name);
    }
  }
  return scratch;
}

void Weight::release(size_t first, size_t count) const {
  const size_t stored_row = source->encoding->bytes(width());
  release_file_pages(transposed ? source->bytes
                                : source->bytes.subspan(first * stored_row, count * stored_row));
}

}  // namespace tensai
