#pragma once

#include <map>
#include <vector>

#include "host/core/graph/weight.hpp"
#include "tensai/op_traits.hpp"

namespace tensai {

// A LoRA adapter whose side products are in a graph.
struct GraphAdapter {
  std::string digest;  // of all that it adds
  Operand is_used;     // an input: 1 in the rows to which it applies
};

// A text model or another program, as its family described it. Its weights point into the
// checkpoint.
struct Graph {
  const Checkpoint* checkpoint = nullptr;
  std::vector<Node> nodes;             // in an order in which they can run
  std::map<uint32_t, Weight> weights;  // by value id
  uint32_t value_count = 0;            // ids are below this
  Operand output;                      // the entry point's result, for the wanted rows
  std::vector<Operand> exposed;        // activations that can also be read after a step
  std::map<std::string, Operand, std::less<>> inputs;   // floats that a step is given
  std::map<std::string, Operand, std::less<>> results;  // of a program; all are exposed
  size_t vocabulary = 0;                                // token ids are below this
  size_t context_length = 0;                            // that the model was trained for
  size_t position_limit = SIZE_MAX;                     // where a table of positions ends
  size_t segment_limit = SIZE_MAX;
  bool causal = true;  // else a sequence must be fed whole
  // That the family does not know, and that the user must be told of.
  std::vector<std::string> skipped_settings;
  std::vector<GraphAdapter> adapters;
};

}  // namespace tensai
