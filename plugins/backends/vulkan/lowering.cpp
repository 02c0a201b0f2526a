#include "lowering.hpp"

#include <cmath>

#include "packing.hpp"

namespace tensai::vulkan {
namespace {

constexpr size_t kLargestHead = 512;
constexpr size_t kLargestDeltaKey = 256;
constexpr size_t kWidestNorm = 32768;
constexpr size_t kLargestTop = 128;

// Brings back only candidates for the largest values, and leaves minus infinity elsewhere.
void download_top(Lowering& lowering, Rows host, const Operand& value) {
  struct Candidate {
    uint32_t column;
    float value;
  };
  const size_t rows = lowering.rows(value);
  const size_t slices = divide_up(host.size, kTopSlice);
  const size_t count = slices * lowering.shape.top;
  const Slot slot = lowering.schedule.add({rows * count * sizeof(Candidate)});
  lowering.schedule.launch({{"top", 256}, {lowering.slot(value)}, {slot}, {slices, rows, 1}},
                           TopParameters{narrow(host.size), narrow(lowering.shape.top)});
  lowering.schedule.downloads.push_back({slot, [=](const Batch& batch, const std::byte* bytes) {
                                           const auto* found =
                                               reinterpret_cast<const Candidate*>(bytes);
                                           std::fill_n(host(batch, 0), rows * host.size, -INFINITY);
                                           for (size_t i = 0; i < rows * count; ++i)
                                             host(batch, i / count)[found[i].column] =
                                                 found[i].value;
                                         }});
}

void download(Lowering& lowering, uint32_t id, const Operand& value) {
  const size_t bytes = lowering.rows(value) * value.size() * sizeof(float);
  if (bytes == 0) return;
  const size_t top = id == lowering.shape.top_of ? lowering.shape.top : 0;
  if (top != 0 && top <= std::min(kLargestTop, value.size() / 8)) {
    download_top(lowering, Rows({.id = id, .shape = value.shape}), value);
    return;
  }
  lowering.schedule.downloads.push_back(
      {lowering.slot(value), [=](const Batch& batch, const std::byte* from) {
         std::memcpy(batch.buffers[id], from, bytes);
       }});
}

}  // namespace

Wiring::Wiring(std::span<const Node> region, const Program& program, bool all_rows_wanted) {
  std::map<uint32_t, uint32_t> originals;
  const auto widen = [&](Operand& value) {
    if (!all_rows_wanted || !value.is_activation()) return;
    value.kind = Kind::tokens;
    if (originals.contains(value.id)) value.id = originals[value.id];
  };
  for (Node node : region) {
    const uint32_t id = node.result.id;
    const bool escapes = node.result.is_activation() && program.escapes(node.result);
    const bool is_copy = all_rows_wanted && node.op == "take_rows";
    if (is_copy) originals[id] = node.input("x").id;
    widen(node.result);
    for (Argument& argument : node.arguments) {
      if (auto* input = std::get_if<Operand>(&argument.content)) widen(*input);
    }
    if (escapes) exits[id] = node.result;
    if (!is_copy) nodes.push_back(std::move(node));
  }
  graph = RegionGraph(nodes, [&](const Operand& value) {
    return std::ranges::any_of(exits, [&](const auto& exit) { return exit.second.id == value.id; });
  });
  const auto note_entry = [&](const Operand& value) {
    if (value.is_activation() && graph.producer(value) == nullptr) entries[value.id] = value;
  };
  for (const Node& node : nodes) {
    for (const Operand* input : node.inputs()) note_entry(*input);
  }
  for (const auto& [id, value] : exits) note_entry(value);
}

Resources::Resources(std::span<const Node> region, const Program& program, Gpu& gpu) {
  std::map<const void*, size_t> sizes;
  std::map<uint32_t, const void*> originals;
  const auto add = [&](uint32_t id, const void* bytes, size_t size) {
    if (size == 0) return;
    // A slice of a tensor may start where the whole does.
    originals[id] = bytes;
    sizes[bytes] = std::max(sizes[bytes], size);
  };
  std::deque<std::vector<uint32_t>> signs;
  for (const Node& node : region) {
    for (const Operand* input : node.inputs()) {
      if (input->kind == Kind::state) states[input->id] = program.state<GpuPages>(*input);
      if (input->kind == Kind::weight)
        add(input->id, program.weight(*input), weight_bytes(node, *input));
    }
    std::span<const uint32_t> table;
    if (is_matmul(node)) table = find_packing(node.input("weight").encoding)->table;
    if (node.has("negated"))
      table = signs.emplace_back(node.numbers("negated").begin(), node.numbers("negated").end());
    add(node.result.id, table.data(), table.size_bytes());
  }
  constants.emplace(gpu, sizes);
  for (const auto& [id, original] : originals) addresses[id] = constants->address_of(original);
}

bool can_lower(const Node& node) {
  static const std::map<std::string_view, std::vector<std::string_view>> known = {
      {"affine", {"x", "low", "high", "scale", "offset"}},
      {"attention", {"queries", "state", "keys", "values", "reach", "scale", "sinks", "may_round"}},
      {"binary", {"function", "a", "b"}},
      {"causal_conv", {"x", "weight", "state"}},
      {"expert_linear", {"x", "routes", "weight", "bias"}},
      {"expert_sum", {"x", "routes"}},
      {"gated_delta", {"queries", "keys", "values", "log_decay", "beta", "state", "tiled_heads"}},
      {"hadamard", {"x", "block", "negated", "transposed", "inverse"}},
      {"kv_state", {"heads", "key_dim", "value_dim", "window"}},
      {"kv_write", {"state", "keys", "values"}},
      {"linear", {"x", "weight", "bias"}},
      {"norm", {"x", "kind", "epsilon", "weight", "bias"}},
      {"recurrent_state", {"shape"}},
      {"rope", {"x", "frequencies", "magnitude", "adjacent_pairs"}},
      {"route", {"x", "count", "renormalize"}},
      {"slice", {"x", "first", "count"}},
      {"take_rows", {"x"}},
      {"unary", {"function", "x"}}};
  const auto arguments = known.find(node.op);
  if (arguments == known.end() || !node.has_only(arguments->second)) return false;
  const auto is_among = [](const std::string& word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) != 0;
  };
  if (is_matmul(node)) {
    const Operand& weight = node.input("weight");
    return find_packing(weight.encoding) != nullptr &&
           (!node.has("routes") || weight.shape[0] <= kMostExperts);
  }
  if (node.op == "attention")
    return std::max(node.input("queries").width(), node.result.width()) <= kLargestHead;
  if (node.op == "binary") return is_among(node.word("function"), {"add", "multiply"});
  if (node.op == "gated_delta") return node.input("keys").width() <= kLargestDeltaKey;
  if (node.op == "hadamard") return node.number("block") <= kLargestHadamard;
  if (node.op == "kv_state") return is_among(node.result.encoding, {"F16", "F32"});
  if (node.op == "norm")
    return is_among(node.word("kind"), {"rms", "layer", "l2"}) &&
           node.result.width() <= kWidestNorm;
  if (node.op == "route") return node.input("x").width() <= kMostExperts;
  return node.op != "unary" || activation_number(node) != kIdentity;
}

Schedule lower(const Wiring& wiring, const Resources& resources, const Adapter& adapter,
               const BatchShape& shape) {
  Lowering lowering{wiring, resources, adapter, shape};
  for (const auto& [id, value] : wiring.entries) {
    const Slot slot = lowering.slot(value);
    Storage& storage = lowering.schedule.storage[slot];
    if (storage.bytes == 0) continue;
    storage.fill = [id = id, bytes = storage.bytes](const Batch& batch, std::byte* to) {
      std::memcpy(to, batch.buffers[id], bytes);
    };
  }
  lower_attention(lowering);
  lower_matmuls(lowering);
  for (const Node& node : wiring.nodes) {
    if (node.result.kind != Kind::state && lowering.done.insert(&node).second)
      lower_row_op(lowering, node);
  }
  for (const auto& [id, value] : wiring.exits) download(lowering, id, value);
  lowering.schedule.arrange();
  return std::move(lowering.schedule);
}

Slot Lowering::slot(const Operand& value) {
  const auto [entry, is_new] = slots.try_emplace(value.id);
  if (!is_new) return entry->second;
  return entry->second = schedule.add(value.kind == Kind::state
                                          ? Storage{.pages = resources.states.at(value.id).state}
                                          : Storage{rows(value) * value.size() * sizeof(float)});
}

Address Lowering::address(const Node& node, std::string_view name) const {
  return node.has(name) ? resources.addresses.at(node.input(name).id) : 0;
}

Address Lowering::table_address(const Node& node) const {
  const auto found = resources.addresses.find(node.result.id);
  return found == resources.addresses.end() ? 0 : found->second;
}

const Node* Lowering::only_reader(const Operand& value, std::string_view op) const {
  const Node* reader = wiring.graph.only_reader(value, op);
  return done.contains(reader) ? nullptr : reader;
}

const Node* Lowering::absorb(const Node*& last, std::string_view op) {
  const Node* next = only_reader(last->result, op);
  if (next != nullptr) done.insert(last = next);
  return next;
}

uint32_t Lowering::absorb_activation(const Node*& last) {
  return absorb(last, "unary") != nullptr ? activation_number(*last) : kIdentity;
}

Combination Lowering::absorb_combination(const Node*& last, bool may_repeat) {
  const Node* binary = only_reader(last->result, "binary");
  if (binary == nullptr || binary->result.size() != last->result.size()) return {};
  const Combination found = combination_with(*binary, last->result);
  const bool is_whole =
      found.operand->is_activation() && found.operand->size() == binary->result.size();
  if (!is_whole && !may_repeat) return {};
  absorb(last, "binary");
  return found;
}

uint32_t activation_number(const Node& unary) {
  static const std::map<std::string_view, uint32_t> numbers = {
      {"silu", kSilu},       {"gelu", kGelu}, {"gelu_tanh", kGeluTanh}, {"relu", kRelu},
      {"sigmoid", kSigmoid}, {"tanh", kTanh}, {"softplus", kSoftplus}};
  const auto found = numbers.find(unary.word("function"));
  return found == numbers.end() ? kIdentity : found->second;
}

Combination combination_with(const Node& binary, const Operand& own) {
  return {binary.word("function") == "add" ? kAdd : kMultiply, &other_input(binary, own)};
}

size_t weight_bytes(const Node& node, const Operand& weight) {
  if (!is_matrix_of(node, weight)) return weight.size() * sizeof(float);
  const size_t height = weight.shape[weight.shape.size() - 2];
  return weight.size() / weight.width() / height * divide_up(height, kPanelRows) *
         find_packing(weight.encoding)->panel_bytes(weight.width());
}

bool is_plain_norm(const Node* node, size_t width) {
  return node != nullptr && node->op == "norm" && node->word("kind") == "rms" &&
         !node->has("bias") && node->result.width() == width && node->number("epsilon", 0.0) >= 0;
}

}  // namespace tensai::vulkan
