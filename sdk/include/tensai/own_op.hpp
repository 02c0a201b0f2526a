// An op that a family brings with it.
//
// Across the ABI it is a node with a dot in its op's name and the argument `result_shape`. The
// family's library also offers TENSAI_BACKEND_ID, with one device that runs such nodes.
#pragma once

#include <map>

#include "tensai/backend.hpp"
#include "tensai/family.hpp"

namespace tensai {

// One call of an op: its named activations, weights, numbers and words.
struct OpCall : Node {
  Model* model;

  Value operator[](std::string_view name) const { return {input(name), model}; }
};

// What a kernel sees: one token's row of each activation, and whole weights, all as f32.
class OpRow {
 public:
  using Weights = std::map<uint32_t, const float*>;

  OpRow(const Node& node, const Weights& weights, const Batch& batch, size_t row)
      : node_(node), weights_(weights), batch_(batch), row_(row) {}

  const Node& node() const { return node_; }
  std::span<const float> operator[](std::string_view name) const {
    const Operand& input = node_.input(name);
    return {input.is_activation() ? Rows(input)(batch_, row_) : weights_.at(input.id),
            input.size()};
  }
  std::span<float> result() const {
    return {Rows(node_.result)(batch_, row_), node_.result.size()};
  }

 private:
  const Node& node_;
  const Weights& weights_;
  const Batch& batch_;
  size_t row_;
};

// It has a decomposition or a kernel. One with a kernel must be among the family's extras.
struct OwnOp {
  std::string name;  // "family.op"
  // Of a row of the result. Throws an Error if the arguments do not fit together.
  Shape (*shape)(const Node& call);
  // In terms of ops.hpp, so that it runs on any device.
  Value (*decomposition)(const OpCall& call) = nullptr;
  // Keeps its layer on the CPU. Runs on several threads at once, for different rows.
  void (*kernel)(const OpRow& row) = nullptr;

  Value operator()(Model& model, std::initializer_list<With> arguments) const {
    if ((decomposition == nullptr) == (kernel == nullptr) || std::ranges::count(name, '.') == 0) {
      throw Error(text(name, ": an op needs a dot in its name, and a decomposition or a kernel"));
    }
    OpCall call{{name, 0, {arguments.begin(), arguments.end()}}, &model};
    std::erase_if(call.arguments, [](const Argument& argument) { return argument.absent(); });
    const Shape expected = shape(call);
    if (kernel != nullptr) {
      call.arguments.push_back({"result_shape", Numbers(expected.begin(), expected.end())});
      return model.add(std::move(call));
    }
    Value result = decomposition(call);
    if (result.shape == expected) return result;
    throw Error(text(name, ": the decomposition gives ", shape_text(result.shape),
                     ", and the shape rule ", shape_text(expected)));
  }
};

namespace detail {

class OwnOpStep final : public Step {
 public:
  OwnOpStep(const OwnOp& op, Node node, const Program& program)
      : kernel_(op.kernel), node_(std::move(node)) {
    uses(node_.result);
    for (const Operand* input : node_.inputs()) {
      if (input->is_activation()) {
        uses(*input);
      } else {
        weights_[input->id] = static_cast<const float*>(program.weight(*input));
      }
    }
  }

  Work prepare(const Batch& batch) override { return {row_count(batch, node_.result.kind)}; }
  void run(const Batch& batch, size_t row, std::byte* /*scratch*/) override {
    kernel_({node_, weights_, batch, row});
  }

 private:
  decltype(OwnOp::kernel) kernel_;
  Node node_;
  OpRow::Weights weights_;
};

class OwnOpDevice final : public Device {
 public:
  explicit OwnOpDevice(std::span<const OwnOp> ops) : ops_(ops) {}

  DeviceInfo info() const override { return {.name = "portable", .batch_invariant = true}; }
  bool claims(const Node& node) const override { return find(node) != ops_.end(); }
  void compile(std::span<const Node> nodes, Program& program) override {
    for (const Node& node : nodes) program.add_step<OwnOpStep>(*find(node), node, program);
  }

 private:
  std::span<const OwnOp>::iterator find(const Node& node) const {
    return std::ranges::find(ops_, node.op, &OwnOp::name);
  }

  std::span<const OwnOp> ops_;
};

}  // namespace detail
}  // namespace tensai
