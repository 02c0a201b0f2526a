#include "compiler.hpp"

#include <map>
#include <set>

#include "attention_step.hpp"
#include "linear_step.hpp"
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
      if (node.op == "linear") {
        add_projections(node.input("x"));
      } else if (node.op == "attention") {
        program_.add_step<AttentionStep>(node, program_);
      } else {
        const Kind kind = node.result.kind == Kind::outputs ? Kind::outputs : Kind::tokens;
        add_row_op(node, {program_, row_step(kind), rotations_});
      }
      done_.insert(&node);
    }
  }

 private:
  RowStep& row_step(Kind kind) {
    if (rows_ == nullptr || rows_ != program_.last_step() || rows_->kind() != kind) {
      rows_ = &program_.add_step<RowStep>(kind);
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

  Matrix matrix(const Node& linear) {
    const Operand& x = linear.input("x");
    const Operand& weight = linear.input("weight");
    const Kernel* kernel = find_kernel(weight.encoding);
    const auto [entry, is_new] = prepared_.try_emplace({x.id, kernel});
    if (is_new) {
      const uint32_t records = entry->second = program_.add_buffer([=](const Batch& batch) {
        return row_count(batch, x.kind) * kernel->row_bytes(x.size());
      });
      RowStep& step = row_step(x.kind);
      step.uses(records);
      step.add([=, kind = x.kind, rows = step.uses(x)](const Batch& batch, size_t row) {
        kernel->prepare(rows(batch, row), rows.size, row,
                        kernel->order(row_count(batch, kind), rows.size),
                        static_cast<std::byte*>(batch.buffers[records]));
      });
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
      if (up != nullptr && up->op == "linear" && up->input("x").id == linear.input("x").id &&
          only_reader(*up, "binary") == product) {
        projection.second = matrix(*up);
        absorb(up);
        absorb(product);
      }
    }
    if (const Node* sum = only_reader(*last, "binary", "add")) {
      const Operand& residual = other_input(*sum, *last);
      if (producer_of(residual) == nullptr || done_.contains(producer_of(residual))) {
        projection.residual = Rows(residual);
        absorb(sum);
      }
    }
    projection.out = Rows(last->result);
    return projection;
  }

  void add_projections(const Operand& x) {
    std::vector<const Node*> linears;
    std::ranges::copy_if(readers_[x.id], std::back_inserter(linears),
                         [](const Node* node) { return node->op == "linear"; });
    // Gates come first, to take their partners with them.
    std::ranges::stable_partition(
        linears, [&](const Node* node) { return only_reader(*node, "unary") != nullptr; });

    std::set<const Node*> fused;
    std::vector<Projection> projections;
    for (const Node* linear : linears) {
      if (!fused.contains(linear)) projections.push_back(fuse(*linear, fused));
    }
    auto& step = program_.add_step<LinearStep>(x);
    for (const Projection& projection : projections) step.add(projection);
    done_.merge(fused);
  }

  std::span<const Node> nodes_;
  Program& program_;
  std::map<uint32_t, const Node*> producers_;
  std::map<uint32_t, std::vector<const Node*>> readers_;
  std::set<const Node*> done_;
  std::map<std::pair<uint32_t, const Kernel*>, uint32_t> prepared_;
  std::map<Numbers, Rows> rotations_;
  RowStep* rows_ = nullptr;
};

}  // namespace

void compile_region(std::span<const Node> nodes, Program& program) {
  Compiler(nodes, program).run();
}

}  // namespace tensai::cpu
