#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"
#include "tensai/encodings.hpp"
#include "tensai/node.hpp"

namespace tensai {

// Of every `period` indices along one axis of a tensor, the `run` that start at `first`.
struct Selection {
  size_t first = 0;
  size_t run = 1;
  size_t period = 1;

  bool is_whole() const { return run == period; }
  size_t source_index(size_t index) const { return index / run * period + first + index % run; }
  size_t source_size(size_t size) const { return size / run * period; }
};

// The way from a checkpoint's tensors to a weight. Nothing is read until its rows are asked for.
struct Weight {
  std::string name;
  std::string gguf_name;
  Shape shape;
  const Encoding* encoding = nullptr;  // in which rows are delivered
  const Tensor* source = nullptr;
  // Where each matrix of a stack is a tensor of its own: all of them, `source` first.
  std::vector<const Tensor*> stack;
  bool transposed = false;  // the source's last two axes are swapped
  Selection kept_rows;
  Selection kept_columns;
  float (*function)(float) = nullptr;  // of each value; only on vectors, which are F32
  int least_bits = 0;
  bool spread = false;                // rows are rotated before they are rounded: see spreading.hpp
  std::vector<float> column_factors;  // if any, multiply each row first: see balancing.hpp
  // Holds `source`, if that was worked out in memory and is no part of the checkpoint.
  std::shared_ptr<const void> computed;

  size_t width() const { return shape.back(); }
  // The rows of one matrix.
  size_t height() const { return shape.size() == 1 ? 1 : shape[shape.size() - 2]; }
  size_t row_count() const { return element_count(shape) / width(); }
  size_t row_bytes() const { return encoding->bytes(width()); }
  size_t bytes() const { return row_count() * row_bytes(); }
  bool is_rounded_on_load() const { return encoding->quantized() && encoding != source->encoding; }
  // Whether the file's bytes are the weight's.
  bool is_stored() const;
  std::span<const std::byte> stored_bytes() const { return source->bytes; }

  // A view of the file, or of `scratch` if the rows must be converted.
  std::span<const std::byte> rows(size_t first, size_t count,
                                  std::vector<std::byte>& scratch) const;
  // Lets the system take back the file's pages for rows that have been read.
  void release(size_t first, size_t count) const;
};

}  // namespace tensai
