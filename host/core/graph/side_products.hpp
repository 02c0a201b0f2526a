// LoRA without merging. After a product y = W x, each adapter adds B (u A x), where the input u is
// 1 in the rows that use the adapter and 0 in the others. Those gain exactly zero, so no row's
// result depends on which other adapters are loaded. W stays as it is quantized, and A and B are
// f32. Only ops that every backend has are used.
#pragma once

#include <memory>

#include "host/core/graph/adapter.hpp"
#include "host/core/graph/gguf_order.hpp"
#include "host/core/graph/graph.hpp"

namespace tensai {

class SideProducts {
 public:
  // Finds the products, before any pass changes their inputs. `notes` are `BuildOptions::notes`.
  SideProducts(const Graph& graph, std::span<const Node> notes);

  // To the same graph, after those passes. Fails, naming the adapter, unless all of it fits.
  void add(const Adapter& adapter, Graph& graph) const;

  // A `linear` or an `embed`, as the family described it.
  struct Site {
    Node node;
    Weight weight;
    std::string gguf_module;
    std::string hf_module;
    Selection kept_rows;  // of the module that has these names
    Order row_order;
    Order column_order;
  };

 private:
  std::vector<Site> sites_;
};

}  // namespace tensai
