#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tensai {

// The arrays behind a tensai_batch, which describes each.
struct BatchArrays {
  std::vector<int32_t> tokens;
  std::vector<uint32_t> positions;
  std::vector<uint32_t> row_sequence;
  std::vector<uint32_t> segments;
  std::vector<uint32_t> output_rows;
  std::vector<uint32_t> first_rows{0};
  std::vector<std::vector<uint32_t>> page_tables;
  uint32_t top = 0;

  // Floats for some rows of one of the graph's inputs. Other ranks get them as activations.
  struct Input {
    uint32_t id;
    size_t offset;  // in floats
    std::span<const float> values;
  };
  std::vector<Input> inputs;

  void fields(auto& wire) {
    wire(tokens, positions, row_sequence, segments, output_rows, first_rows, page_tables, top);
  }
};

}  // namespace tensai
