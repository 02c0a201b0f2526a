// The ops that need little besides their own row.
#include <bit>
#include <cmath>

#include "lowering.hpp"

namespace tensai::vulkan {
namespace {

constexpr uint32_t kThreads = 128;

// One thread for each value.
Groups cover(const Lowering& lowering, const Operand& result) {
  return {divide_up(result.size(), kThreads), lowering.rows(result), 1};
}

// The longest run of nodes, from this one, that is in the order of the shader's steps.
void map(Lowering& lowering, const Node& first) {
  const Operand& x = first.input(first.op == "binary" ? "a" : "x");
  const uint32_t size = narrow(first.result.size());
  MapParameters parameters{.size = size, .input_size = narrow(x.size()), .count = size};
  const Node* last = &first;
  const Slot input = lowering.slot(x);
  Slot source_rows = input;
  if (first.op == "take_rows") {
    parameters.gathers = 1;
    source_rows =
        lowering.upload<uint32_t>("output rows", {}, lowering.shape.outputs,
                                  [](const Batch& batch, std::span<uint32_t> rows) {
                                    std::copy_n(batch.output_rows, rows.size(), rows.begin());
                                  });
  } else if (first.op == "slice") {
    parameters.first = first.number("first", 0U);
    parameters.count = narrow(first.result.width());
    parameters.input_width = narrow(x.width());
  }
  if (parameters.gathers != 0 || first.op == "slice") lowering.absorb(last, "affine");
  if (last->op == "affine") {
    parameters.is_affine = 1;
    parameters.low = last->number("low", -INFINITY);
    parameters.high = last->number("high", INFINITY);
    parameters.scale = last->number("scale", 1.0F);
    parameters.offset = last->number("offset", 0.0F);
  }
  Combination combination;
  if (first.op == "binary") {
    combination = combination_with(first, x);
  } else {
    parameters.activation =
        first.op == "unary" ? activation_number(first) : lowering.absorb_activation(last);
    combination = lowering.absorb_combination(last, true);
  }
  Slot operand = input;
  if (const Operand* second = combination.operand) {
    parameters.combine = combination.how;
    parameters.operand_size = narrow(second->size());
    if (second->is_activation()) {
      operand = lowering.slot(*second);
    } else {
      parameters.fixed_operand = lowering.address(*last, "b");
    }
  }
  lowering.schedule.launch({{"map", kThreads},
                            {input, operand, source_rows},
                            {lowering.slot(last->result)},
                            cover(lowering, first.result)},
                           parameters);
}

void norm(Lowering& lowering, const Node& node) {
  const Node* last = &node;
  const Combination combination = lowering.absorb_combination(last);
  const size_t width = node.result.width();
  const uint32_t threads = width <= 256 ? 64
                           : width <= 1024
                               ? 256
                               : std::min(std::bit_floor(lowering.adapter.most_threads), 1024U);
  const Slot x = lowering.slot(node.input("x"));
  lowering.schedule.launch(
      {{"norm", threads, {narrow(divide_up(width, threads))}},
       {x, lowering.slot_or(combination.operand, x)},
       {lowering.slot(last->result)},
       {node.result.size() / width, lowering.rows(node.result), 1}},
      NormParameters{lowering.address(node, "weight"), lowering.address(node, "bias"),
                     narrow(width), node.word("kind") == "layer",
                     node.word("kind") == "l2" ? 1 : static_cast<float>(width),
                     node.number("epsilon", 0.0F), combination.how});
}

void hadamard(Lowering& lowering, const Node& node) {
  const Numbers axes = node.has("transposed") ? node.numbers("transposed") : Numbers{1, 1};
  const uint32_t block = node.number("block", 1U);
  lowering.schedule.launch(
      {{"hadamard", 256},
       {lowering.slot(node.input("x"))},
       {lowering.slot(node.result)},
       {node.result.size() / block, lowering.rows(node.result), 1}},
      HadamardParameters{lowering.table_address(node), narrow(node.result.size()),
                         narrow(node.result.width()), block, static_cast<uint32_t>(axes[0]),
                         static_cast<uint32_t>(axes[1]), node.number("inverse", 0U)});
}

void route(Lowering& lowering, const Node& node) {
  const Operand& x = node.input("x");
  lowering.schedule.launch(
      {{"route"}, {lowering.slot(x)}, {lowering.slot(node.result)}, {lowering.rows(x), 1, 1}},
      RouteParameters{narrow(x.width()), narrow(node.result.width()),
                      node.number("renormalize", 0U)});
}

void expert_sum(Lowering& lowering, const Node& node) {
  const Node* last = &node;
  const Combination combination = lowering.absorb_combination(last);
  const Operand& routes = node.input("routes");
  const Slot x = lowering.slot(node.input("x"));
  lowering.schedule.launch(
      {{"expert_sum", kThreads},
       {x, lowering.slot(routes), lowering.slot_or(combination.operand, x)},
       {lowering.slot(last->result)},
       cover(lowering, node.result)},
      ExpertSumParameters{narrow(node.result.size()), narrow(routes.width()), combination.how});
}

// For each row its place in its sequence, the page before the sequence and the page after the row.
// Then for each sequence its rows.
Slot upload_steps(Lowering& lowering, const Operand& state) {
  const uint32_t table = lowering.resources.states.at(state.id).table;
  using Entry = std::array<uint32_t, 4>;
  return lowering.upload<Entry>(
      "steps", {1.0 * table}, lowering.shape.rows + lowering.shape.sequences,
      [table](const Batch& batch, std::span<Entry> entries) {
        for (uint32_t sequence = 0; sequence < batch.sequences; ++sequence) {
          const uint32_t first = batch.first_rows[sequence];
          const uint32_t end = batch.first_rows[sequence + 1];
          const uint32_t* pages = page_table(batch, table, sequence);
          for (uint32_t row = first; row < end; ++row)
            entries[row] = {row - first, pages[0], pages[1 + row - first]};
          entries[batch.rows + sequence] = {first, end};
        }
      });
}

void causal_conv(Lowering& lowering, const Node& node) {
  const Node* last = &node;
  const uint32_t activation = lowering.absorb_activation(last);
  const Operand& state = node.input("state");
  lowering.schedule.launch(
      {{"convolution", kThreads},
       {lowering.slot(node.input("x")), upload_steps(lowering, state)},
       {lowering.slot(last->result), lowering.slot(state)},
       cover(lowering, node.result)},
      ConvolutionParameters{lowering.address(node, "weight"), narrow(node.result.size()),
                            narrow(node.input("weight").width()), activation});
}

void gated_delta(Lowering& lowering, const Node& node) {
  const Operand& state = node.input("state");
  const Operand& keys = node.input("keys");
  const Shape& values = node.result.shape;
  Launch launch{{"delta", kThreads, {narrow(keys.width())}},
                {},
                {lowering.slot(node.result), lowering.slot(state)},
                {divide_up(values[1], kThreads / 8), values[0], lowering.shape.sequences},
                static_cast<double>(3 * lowering.shape.rows * state.size())};
  for (const char* name : {"queries", "keys", "values", "log_decay", "beta"})
    launch.reads.push_back(lowering.slot(node.input(name)));
  launch.reads.push_back(upload_steps(lowering, state));
  lowering.schedule.launch(
      std::move(launch),
      DeltaParameters{narrow(values[0]), narrow(keys.shape[0]), narrow(values[1]),
                      node.number("tiled_heads", 0U), narrow(lowering.shape.rows)});
}

}  // namespace

void lower_row_op(Lowering& lowering, const Node& node) {
  static const std::map<std::string_view, void (*)(Lowering&, const Node&)> own_shaders = {
      {"norm", norm},
      {"hadamard", hadamard},
      {"route", route},
      {"expert_sum", expert_sum},
      {"causal_conv", causal_conv},
      {"gated_delta", gated_delta}};
  const auto found = own_shaders.find(node.op);
  (found != own_shaders.end() ? found->second : map)(lowering, node);
}

}  // namespace tensai::vulkan
