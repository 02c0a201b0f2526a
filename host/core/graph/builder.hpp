#pragma once

#include <functional>

#include "host/core/graph/graph.hpp"
#include "host/core/graph/precision.hpp"
#include "tensai/abi/family.h"

namespace tensai {

class Adapter;

struct BuildOptions {
  Precision precision = Precision::native;
  size_t context = 0;            // that the user asked for
  std::string entry = "logits";  // or "hidden", or a cross-encoder's "scores"
  // If set, gets every `weight` node, and the notes on how a GGUF would state the model.
  std::vector<Node>* notes = nullptr;
  std::string program;       // of the family's pipeline, in place of the text model and its entry
  bool takes_media = false;  // the text model is given pictures' rows
  std::vector<std::shared_ptr<const Adapter>> adapters;
};

// Has a family describe a checkpoint, which must outlive the graph.
Graph build_graph(const tensai_family_interface& family, const Checkpoint& checkpoint,
                  const BuildOptions& options);

// Fails if the family would refuse a checkpoint whose weights are still to be downloaded. Without
// their headers, the settings are checked up to the family's first question about a tensor.
void check_supported(const tensai_family_interface& family, const Checkpoint& checkpoint);

// Lets a family ask about a checkpoint as in `describe`, for the length of `ask`.
void show_settings(const Checkpoint& checkpoint,
                   const std::function<void(const tensai_model&)>& ask);

// One line for the user about a graph's skipped settings. Empty if it has none.
std::string describe_skipped_settings(const Graph& graph);

// The table behind TENSAI_BUILDER_ID.
const tensai_builder_interface& builder_service();

}  // namespace tensai
