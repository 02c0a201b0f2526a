// The CPU backends: this folder, built once for each instruction set.
#include "compiler.hpp"
#include "kernel.hpp"
#include "kv_cache.hpp"
#include "row_ops.hpp"

namespace tensai::cpu {
namespace {

class Cpu final : public Device {
 public:
  DeviceInfo info() const override { return {.name = kInstructionSet, .batch_invariant = true}; }

  bool claims(const Node& node) const override {
    if (node.op == "linear") {
      return node.has_only({"x", "weight", "bias"}) &&
             find_kernel(node.input("weight").encoding) != nullptr;
    }
    if (node.op == "kv_state") {
      const std::string& encoding = node.result.encoding;
      return node.has_only({"heads", "key_dim", "value_dim", "window"}) &&
             (encoding == "F16" || encoding == "F32");
    }
    if (node.op == "attention") return node.has_only({"queries", "state", "scale"});
    return is_row_op(node);
  }

  Layout layout(const Node& node, const Operand& weight) const override {
    if (node.op == "embed") return {};
    return {"panels/1", kPanelWidth, find_kernel(weight.encoding)->panel_bytes(weight.width())};
  }

  void pack(const Operand& weight, const std::byte* rows, size_t row_count,
            std::byte* packed) const override {
    find_kernel(weight.encoding)->pack(rows, row_count, weight.width(), packed);
  }

  size_t page_bytes(const Node& node) const override { return KvShape(node).page_bytes(); }

  std::unique_ptr<State> create_state(const Node& node, size_t capacity) override {
    return std::make_unique<KvCache>(KvShape(node), capacity);
  }

  void compile(std::span<const Node> nodes, Program& program) override {
    compile_region(nodes, program);
  }
};

}  // namespace
}  // namespace tensai::cpu

TENSAI_BACKEND(tensai::one_device<tensai::cpu::Cpu>);
