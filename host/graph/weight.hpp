#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/checkpoint/checkpoint.hpp"
#include "tensai/encodings.hpp"
#include "tensai/node.hpp"

namespace tensai {

// The way from a checkpoint's tensor to a weight. Nothing is read until its rows are asked for.
struct Weight {
  std::string name;
  Shape shape;
  const Encoding* encoding = nullptr;  // in which rows are delivered
  const Tensor* source = nullptr;
  bool transposed = false;
  int least_bits = 0;

  size_t width() const { return shape.back(); }
  size_t row_count() const { return element_count(shape) / width(); }
  size_t row_bytes() const { return encoding->bytes(width()); }
  size_t bytes() const { return row_count() * row_bytes(); }
  // Whether the file's bytes are the weight's.
  bool is_stored() const { return !transposed && encoding == source->encoding; }
  std::span<const std::byte> stored_bytes() const { return source->bytes; }

  // A view of the file, or of `scratch` if the rows must be converted.
  std::span<const std::byte> rows(size_t first, size_t count,
                                  std::vector<std::byte>& scratch) const;
  // Lets the system take back the file's pages for rows that have been read.
  void release(size_t first, size_t count) const;
};

}  // namespace tensai
