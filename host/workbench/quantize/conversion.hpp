// A Hugging Face checkpoint in GGUF's terms. All that is particular to a model comes from the notes
// that its family makes while describing it.
#pragma once

#include "host/core/graph/graph.hpp"
#include "host/workbench/quantize/source.hpp"
#include "registry/registry.hpp"

namespace tensai {

class Conversion {
 public:
  // The checkpoint must outlive this and its results.
  Conversion(const Checkpoint& checkpoint, std::span<const std::filesystem::path> first_folders);

  // With only the tensors' names, shapes and orders.
  SourceModel tensors() const;
  // With the settings, the tokenizer, the templates and the sampling settings too.
  SourceModel source() const;

  // Fails unless the GGUF describes the checkpoint's graph. Returns warnings of small differences.
  std::vector<std::string> check(const std::filesystem::path& gguf) const;

 private:
  const Checkpoint& checkpoint_;
  Registry registry_;
  const Plugin& family_;
  std::vector<Node> notes_;
  bool causal_;
};

}  // namespace tensai
