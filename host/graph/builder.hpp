#pragma once

#include "host/graph/graph.hpp"
#include "host/graph/width.hpp"
#include "tensai/abi/family.h"

namespace tensai {

struct BuildOptions {
  Width width = Width::native;
  size_t context = 0;            // that the user asked for
  std::string entry = "logits";  // or "hidden", or a cross-encoder's "scores"
  // If set, gets every `weight` node, and the notes on how a GGUF would state the model.
  std::vector<Node>* notes = nullptr;
};

// Has a family describe a checkpoint, which must outlive the graph.
Graph build_graph(const tensai_family_interface& family, const Checkpoint& checkpoint,
                  const BuildOptions& options);

// The table behind TENSAI_BUILDER_ID.
const tensai_builder_interface& builder_service();

}  // namespace tensai
