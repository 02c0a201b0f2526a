#include "compiler.hpp"

#include <map>
#include <set>

#include "attention_step.hpp"
#include "linear_step.hpp"
#include "recurrent.hpp"
#include "row_ops.hpp"

namespace tensai::cpu {
namespace {

class Compiler {
 public:
  Compiler(std::span<const Node> nodes, Program& program) : nodes_(nodes), program_(program) {
    for (const Node& node : nodes) {
      producers_[node.result.id] = &node;
      for (const Operand* input : node.inputs()) readers_[input->id].push_back(&node);
    }
  }

  void run() {
    for (const Node& node : nodes_) {
      if (done_.contains(&node) || node.result.kind == Kind::state) continue;
      if (node.op == "linear" || node.op == "expert_linear") {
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

  // The one node that reads all of a result, if it is that op. The result then need not be stored.
  const Node* only_reader(const Node& producer, std::string_view op,
                          std::string_view function = {}) {
    const auto& readers = readers_[producer.result.id];
    if (readers.size() != 1 || program_.escapes(producer.result)) return nullptr;
    const Node* reader = readers[0];
    if (reader->op != op || (!function.empty() && reader->word("function") != function))
      return nullptr;
    const auto is_whole = [&](const Operand* input) {
      return input->is_activation() && input->size() == producer.result.size();
    };
    return std::ranges::all_of(reader->inputs(), is_whole) ? reader : nullptr;
  }

  static const Operand& other_input(const Node& binary, const Node& producer) {
    return binary.input(binary.input("a").id == producer.result.id ? "b" : "a");
  }

  const Node* producer_of(const Operand& value) const {
    const auto found = producers_.find(value.id);
    return found == producers_.end() ? nullptr : found->second;
  }

  // Equal for products that can share a step and their prepared input.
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

  // A linear node with whatever can be folded into it. `fused` gets all the nodes it stands for.
  Projection fuse(const Node& linear, std::set<const Node*>& fused) {
    Projection projection{matrix(linear)};
    const Node* last = &linear;
    const auto absorb = [&](const Node* node) { fused.insert(last = node); };
    absorb(&linear);
    if (const Node* unary = only_reader(*last, "unary")) {
      projection.activation = find_activation(unary->word("function"));
      absorb(unary);
      const Node* product = only_reader(*unary, "binary", "multiply");
      const Node* up = product != nullptr ? producer_of(other_input(*product, *unary)) : nullptr;
      if (is_sibling(up, linear) && only_reader(*up, "binary") == product) {
        projection.second = matrix(*up);
        absorb(up);
        absorb(product);
      }
    }
    if (const Node* sum = only_reader(*last, "binary", "add");
        sum != nullptr && !linear.has("routes")) {
      const Operand& residual = other_input(*sum, *last);
      if (producer_of(residual) == nullptr || done_.contains(producer_of(residual))) {
        projection.residual = Rows(residual);
        absorb(sum);
      }
    }
    projection.out.id = last->result.id;
    projection.out.size = linear.result.width();
    return projection;
  }

  void add_projections(const Node& first) {
    // Gates come first, to take their partners with them.
    std::deque<const Node*> linears;
    for (const Node* node : readers_[first.input("x").id]) {
      if (!is_sibling(node, first)) continue;
      linears.insert(only_reader(*node, "unary") != nullptr ? linears.begin() : linears.end(),
                     node);
    }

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
  std::map<uint32_t, const Node*> producers_;
  std::map<uint32_t, std::vector<const Node*>> readers_;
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
