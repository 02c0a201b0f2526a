// Turns a region's nodes into a schedule, fusing what it can.
#pragma once

#include <optional>
#include <set>

#include "schedule.hpp"
#include "tensai/region_graph.hpp"

namespace tensai::vulkan {

// A region's nodes, with who makes and who reads each activation.
struct Wiring {
  // Where every row is wanted, `take_rows` is left out and all activations are of one kind.
  Wiring(std::span<const Node> region, const Program& program, bool all_rows_wanted);
  Wiring(const Wiring&) = delete;

  std::vector<Node> nodes;
  RegionGraph graph;
  std::map<uint32_t, Operand> entries;
  std::map<uint32_t, Operand> exits;  // by the host's id
};

// What a region needs besides its activations.
struct Resources {
  Resources(std::span<const Node> region, const Program& program, Gpu& gpu);

  std::map<uint32_t, Address> addresses;  // of weights, and by a node's result of its table
  std::map<uint32_t, BoundState<GpuPages>> states;
  std::optional<Constants> constants;
};

bool can_lower(const Node& node);
Schedule lower(const Wiring& wiring, const Resources& resources, const Adapter& adapter,
               const BatchShape& shape);

// A second operand that a launch adds to its result or multiplies it by.
struct Combination {
  uint32_t how = kAlone;
  const Operand* operand = nullptr;
};

// The state of one `lower`. Its parts take nodes in turns, and each marks those it has absorbed.
struct Lowering {
  const Wiring& wiring;
  const Resources& resources;
  const Adapter& adapter;
  BatchShape shape;
  Schedule schedule;
  std::set<const Node*> done;
  std::map<uint32_t, Slot> slots;
  std::map<std::pair<std::string_view, Numbers>, Slot> shared;

  size_t rows(const Operand& value) const { return shape.count(value.kind); }
  Slot slot(const Operand& value);
  Slot slot_or(const Operand* value, Slot otherwise) {
    return value != nullptr ? slot(*value) : otherwise;
  }
  // Zero if the node lacks that weight.
  Address address(const Node& node, std::string_view name) const;
  Address table_address(const Node& node) const;

  // Calls `make` only the first time that it is asked for this name and key.
  template <class Make>
  Slot once(std::string_view name, Numbers key, Make make) {
    const auto [entry, is_new] = shared.try_emplace({name, std::move(key)});
    if (is_new) entry->second = make();
    return entry->second;
  }
  // An array that the host writes before each run, by fill(batch, items).
  template <class Item, class Fill>
  Slot upload(std::string_view name, Numbers key, size_t count, Fill fill) {
    return once(name, std::move(key), [&] {
      return schedule.add({count * sizeof(Item), [=](const Batch& batch, std::byte* bytes) {
                             fill(batch, std::span(reinterpret_cast<Item*>(bytes), count));
                           }});
    });
  }

  const Node* producer(const Operand& value) const { return wiring.graph.producer(value); }
  bool has_one_reader(const Operand& value) const {
    return wiring.graph.readers(value).size() == 1;
  }
  // The node that alone reads a value, if it has that op and is not taken.
  const Node* only_reader(const Operand& value, std::string_view op) const;

  // These take the node after `last` if it is of their kind, and then advance `last`.
  const Node* absorb(const Node*& last, std::string_view op);
  uint32_t absorb_activation(const Node*& last);
  Combination absorb_combination(const Node*& last, bool may_repeat = false);
};

// kIdentity for an unknown one.
uint32_t activation_number(const Node& unary);
// Of a `binary`, seen from one of its inputs.
Combination combination_with(const Node& binary, const Operand& own);
// On the device.
size_t weight_bytes(const Node& node, const Operand& weight);
// An RMS norm of runs of `width` that another shader can apply.
bool is_plain_norm(const Node* node, size_t width);

void lower_attention(Lowering& lowering);
void lower_matmuls(Lowering& lowering);
// Any node that those two leave.
void lower_row_op(Lowering& lowering, const Node& node);

}  // namespace tensai::vulkan
