// The CPU backends: this folder, built once for each instruction set.
#include "compiler.hpp"
#include "kernel.hpp"
#include "kv_cache.hpp"
#include "recurrent.hpp"
#include "row_ops.hpp"
#include "tensai/abi/pages.h"
#include "tensai/op_traits.hpp"

namespace tensai::cpu {
namespace {

#ifdef TENSAI_TERNARY_ONLY
constexpr bool kOnlyMatmuls = true;
#else
constexpr bool kOnlyMatmuls = false;
#endif

class Cpu final : public Device {
 public:
  DeviceInfo info() const override { return {.name = kInstructionSet, .batch_invariant = true}; }

  bool claims(const Node& node) const override {
    if (is_matmul(node)) {
      return node.has_only({"x", "weight", "bias", "routes"}) &&
             find_kernel(node.input("weight").encoding) != nullptr;
    }
    if (kOnlyMatmuls) return false;
    if (node.op == "kv_state") {
      const std::string& encoding = node.result.encoding;
      return node.has_only({"heads", "key_dim", "value_dim", "window"}) &&
             (encoding == "F16" || encoding == "F32");
    }
    if (node.op == "recurrent_state") return node.has_only({"shape"});
    if (node.op == "attention")
      return node.has_only(
          {"queries", "state", "keys", "values", "reach", "scale", "sinks", "may_round"});
    if (node.op == "gated_delta")
      return node.has_only(
          {"queries", "keys", "values", "log_decay", "beta", "state", "tiled_heads"});
    return is_row_op(node);
  }

  Layout layout(const Node& node, const Operand& weight) const override {
    if (!is_matrix_of(node, weight)) return {};
    const Kernel& kernel = *find_kernel(weight.encoding);
    return {kernel.layout, kPanelWidth, kernel.panel_bytes(weight.width())};
  }

  void pack(const Operand& weight, const std::byte* rows, size_t row_count,
            std::byte* packed) const override {
    find_kernel(weight.encoding)->pack(rows, row_count, weight.width(), packed);
  }

  size_t page_bytes(const Node& node) const override {
    return node.op == "kv_state" ? KvShape::of_state(node).page_bytes()
                                 : recurrent_page_bytes(node);
  }

  std::unique_ptr<State> create_state(const Node& node, size_t capacity) override {
    if (node.op == "kv_state") return std::make_unique<KvCache>(KvShape::of_state(node), capacity);
    return std::make_unique<PagedState>(page_bytes(node), capacity);
  }

  void compile(std::span<const Node> nodes, Program& program) override {
    compile_region(nodes, program);
  }
};

constexpr tensai_plugin kBackend = detail::plugin_entry<detail::BackendKind<one_device<Cpu>>>();

constexpr tensai_pages_interface kPages{
    sizeof kPages, [](void* state, uint32_t page) {
      return static_cast<PagedState*>(static_cast<State*>(state))->page(page);
    }};

constexpr tensai_plugin entry_with_pages() {
  tensai_plugin entry = kBackend;
  entry.get_interface = [](const char* id) -> const void* {
    return std::string_view(id) == TENSAI_PAGES_ID ? &kPages : kBackend.get_interface(id);
  };
  return entry;
}

}  // namespace
}  // namespace tensai::cpu

extern "C" const tensai_plugin tensai_plugin_entry = tensai::cpu::entry_with_pages();
