#include "compiler.hpp"

#include <map>
#include <set>

#include "attention_step.hpp"
#include "linear_step.hpp"
#include "recurrent.hpp"
#include "row_ops.hpp"
#include "tensai/region_graph.hpp"

namespace tensai::cpu {
namespace {

class Compiler {
 public:
  Compiler(std::span<const Node> nodes, Program& program)
      : nodes_(nodes),
        program_(program),
        graph_(nodes, [&](const Operand& value) { return program.escapes(value); }) {}

  void run() {
    for (const Node& node : nodes_) {
      if (done_.contains(&node) || node.result.kind == Kind::state) continue;
      if (is_matmul(node)) {
        add_projections(node);
      } else if (node.op == "attention") {
        const KvSource source = node.has("state")
                                    ? KvSource::of_state(node, program_)
                                    : KvSource::of_inputs(node, program_, row_step(Kind::tokens));
        add_step<AttentionStep>(node, source, program_);
      } else if (node.op == "gated_delta") {
        add_step<DeltaStep>(node, program_);
      } else {
        if (node.op == "causal_conv") rows_ = nullptr;
        const Kind kind = node.result.kind == Kind::outputs ? Kind::outputs : Kind::tokens;
        add_row_op(node, {program_, row_step(kind), rotations_});
        if (node.result.is_activation()) row_results_.emplace_back(&node.result, rows_);
      }
      done_.insert(&node);
    }
    find_private_results();
  }

 private:
  template <class Derived, class... Arguments>
  Derived& add_step(Arguments&&... arguments) {
    auto& step = program_.add_step<Derived>(std::forward<Arguments>(arguments)...);
    steps_.push_back(&step);
    return step;
  }

  void find_private_results() {
    std::map<uint32_t, const Step*> last_users;
    for (const Step* step : steps_) {
      for (const uint32_t buffer : step->buffers()) last_users[buffer] = step;
    }
    for (const auto& [result, step] : row_results_) {
      if (last_users[result->id] == step && !program_.escapes(*result))
        step->keep_private(result->id);
    }
  }

  RowStep& row_step(Kind kind) {
    if (rows_ == nullptr || rows_ != program_.last_step() || rows_->kind() != kind) {
      rows_ = &add_step<RowStep>(kind);
    }
    return *rows_;
  }

  // Equal for matmuls that can share a step and their prepared input.
  static std::pair<uint32_t, uint32_t> input_key(const Node& linear) {
    return {linear.input("x").id, linear.has("routes") ? linear.input("routes").id : UINT32_MAX};
  }
  static bool is_sibling(const Node* node, const Node& linear) {
    return node != nullptr && node->op == linear.op && input_key(*node) == input_key(linear);
  }

  LinearInput input_of(const Node& linear) {
    if (!linear.has("routes")) return {linear.input("x")};
    const Operand& routes = linear.input("routes");
    const GroupingStep*& grouping = groupings_[routes.id];
    if (grouping == nullptr)
      grouping = &add_step<GroupingStep>(routes, linear.input("weight").shape[0], program_);
    return {linear.input("x"), grouping};
  }

  Matrix matrix(const Node& linear) {
    const Operand& weight = linear.input("weight");
    // The last states have the largest outliers, and in a prefill there are few of them.
    const bool precise = linear.result.kind == Kind::outputs;
    const Kernel* kernel = (precise ? find_precise_kernel : find_kernel)(weight.encoding);
    const auto [entry, is_new] = prepared_.try_emplace({input_key(linear), kernel});
    if (is_new) {
      const LinearInput input = input_of(linear);
      entry->second = input.add_records(*kernel, program_, row_step(input.x.kind));
    }
    return {kernel, static_cast<const std::byte*>(program_.weight(weight)),
            program_.vector(linear, "bias"), entry->second};
  }

  // A linear node with whatever can be folded into it. `taken` gets all the nodes it stands for.
  Projection fuse(const Node& linear, std::set<const Node*>& taken) {
    const auto can_pair = [&](const Node& partner) {
      return is_sibling(&partner, linear) && !taken.contains(&partner);
    };
    // Steps run in the nodes' order, so a residual must have been computed by now.
    const auto can_combine = [&](const Node& binary, const Operand& residual) {
      const Node* source = graph_.producer(residual);
      return binary.word("function") == "add" && !linear.has("routes") &&
             (source == nullptr || done_.contains(source));
    };
    const FusedMatmul fused = fuse_matmul(graph_, linear, can_pair, can_combine);
    taken.insert(fused.nodes.begin(), fused.nodes.end());
    Projection projection{matrix(linear)};
    if (fused.activation != nullptr)
      projection.activation = find_activation(fused.activation->word("function"));
    if (fused.partner != nullptr) projection.second = matrix(*fused.partner);
    if (fused.operand != nullptr) projection.residual = Rows(*fused.operand);
    projection.out.id = fused.result().id;
    projection.out.size = linear.result.width();
    return projection;
  }

  void add_projections(const Node& first) {
    std::vector<const Node*> linears;
    for (const Node* node : graph_.readers(first.input("x"))) {
      if (is_sibling(node, first)) linears.push_back(node);
    }
    graph_.put_gates_first(linears);

    std::set<const Node*> fused;
    std::vector<Projection> projections;
    for (const Node* linear : linears) {
      if (!fused.contains(linear)) projections.push_back(fuse(*linear, fused));
    }
    auto& step = add_step<LinearStep>(input_of(first));
    for (const Projection& projection : projections) step.add(projection);
    done_.merge(fused);
  }

  std::span<const Node> nodes_;
  Program& program_;
  RegionGraph graph_;
  std::set<const Node*> done_;
  std::map<std::pair<std::pair<uint32_t, uint32_t>, const Kernel*>, uint32_t> prepared_;
  std::map<uint32_t, const GroupingStep*> groupings_;
  std::map<Numbers, Rows> rotations_;
  std::vector<const Step*> steps_;
  std::vector<std::pair<const Operand*, RowStep*>> row_results_;
  RowStep* rows_ = nullptr;
};

}  // namespace

void compile_region(std::span<const Node> nodes, Program& program) {
  Compiler(nodes, program).run();
}

}  // namespace tensai::cpu
