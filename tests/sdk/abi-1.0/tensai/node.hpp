// The graph's C structs as C++ values, for both sides of the ABI.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensai/abi/graph.h"
#include "tensai/error.hpp"

namespace tensai {

using Shape = std::vector<size_t>;
using Numbers = std::vector<double>;

inline size_t element_count(std::span<const size_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

inline std::string shape_text(std::span<const size_t> shape) {
  std::string dims;
  for (const size_t dim : shape) dims += (dims.empty() ? "" : ", ") + std::to_string(dim);
  return "[" + dims + "]";
}

constexpr size_t divide_up(size_t count, size_t unit) { return (count + unit - 1) / unit; }
constexpr size_t round_up(size_t count, size_t unit) { return divide_up(count, unit) * unit; }

enum class Kind : uint32_t {
  none = TENSAI_VALUE_NONE,
  tokens = TENSAI_VALUE_TOKENS,
  outputs = TENSAI_VALUE_OUTPUTS,
  weight = TENSAI_VALUE_WEIGHT,
  state = TENSAI_VALUE_STATE,
};

struct Operand {
  uint32_t id = 0;
  Kind kind = Kind::none;
  Shape shape;
  std::string encoding;

  static Operand from_abi(const tensai_value& value) {
    const size_t rank = std::min<size_t>(value.rank, TENSAI_MAX_RANK);
    return {value.id, Kind{value.kind}, Shape(value.dims, value.dims + rank), value.encoding};
  }

  // Borrows the encoding.
  tensai_value abi() const {
    if (shape.size() > TENSAI_MAX_RANK) throw Error("too many axes in " + shape_text(shape));
    tensai_value value{id, static_cast<uint32_t>(kind), shape.size(), {}, encoding.c_str()};
    std::ranges::copy(shape, value.dims);
    return value;
  }

  size_t size() const { return element_count(shape); }
  size_t width() const { return shape.back(); }
  bool is_activation() const { return kind == Kind::tokens || kind == Kind::outputs; }
};

struct Argument {
  std::string name;
  std::variant<std::monostate, Operand, Numbers, std::string> content;

  static Argument from_abi(const tensai_argument& from) {
    switch (from.kind) {
      case TENSAI_ARGUMENT_VALUE:
        return {from.name, Operand::from_abi(from.value)};
      case TENSAI_ARGUMENT_NUMBERS:
        return {from.name, Numbers(from.numbers, from.numbers + from.number_count)};
      case TENSAI_ARGUMENT_TEXT:
        return {from.name, std::string(from.text)};
      default:
        return {from.name};
    }
  }

  // Borrows from this object.
  tensai_argument abi() const {
    if (const auto* value = get<Operand>()) {
      return {.name = name.c_str(), .kind = TENSAI_ARGUMENT_VALUE, .value = value->abi()};
    }
    if (const auto* numbers = get<Numbers>()) {
      return {name.c_str(), TENSAI_ARGUMENT_NUMBERS, {}, numbers->data(), numbers->size()};
    }
    if (const auto* words = get<std::string>()) {
      return {.name = name.c_str(), .kind = TENSAI_ARGUMENT_TEXT, .text = words->c_str()};
    }
    return {.name = name.c_str(), .kind = TENSAI_ARGUMENT_ABSENT};
  }

  bool absent() const { return content.index() == 0; }
  template <class Content>
  const Content* get() const {
    return std::get_if<Content>(&content);
  }
};

struct Node {
  std::string op;
  uint32_t layer = 0;
  std::vector<Argument> arguments;
  Operand result;

  static Node from_abi(const tensai_node& from) {
    Node node{from.op, from.layer, {}, Operand::from_abi(from.result)};
    for (const tensai_argument& argument : std::span(from.arguments, from.argument_count)) {
      if (argument.kind == TENSAI_ARGUMENT_ABSENT) continue;
      node.arguments.push_back(Argument::from_abi(argument));
    }
    return node;
  }

  bool has(std::string_view name) const { return lookup(name) != nullptr; }
  // The test that keeps a backend from ignoring an argument added after it was written.
  bool has_only(std::span<const std::string_view> known) const {
    return std::ranges::all_of(arguments, [&](const Argument& argument) {
      return std::ranges::find(known, argument.name) != known.end();
    });
  }
  bool has_only(std::initializer_list<std::string_view> known) const {
    return has_only(std::span(known.begin(), known.size()));
  }

  const Operand& input(std::string_view name) const { return required<Operand>(name); }
  const Numbers& numbers(std::string_view name) const { return required<Numbers>(name); }
  double number(std::string_view name) const {
    const Numbers& list = numbers(name);
    if (list.size() != 1) throw Error(text(op, ": ", name, " must be one number"));
    return list[0];
  }
  template <class Number>
  Number number(std::string_view name, Number otherwise) const {
    return has(name) ? static_cast<Number>(number(name)) : otherwise;
  }
  const std::string& word(std::string_view name) const { return required<std::string>(name); }
  std::string_view word(std::string_view name, std::string_view otherwise) const {
    return has(name) ? word(name) : otherwise;
  }

  std::vector<const Operand*> inputs() const {
    std::vector<const Operand*> found;
    for (const Argument& argument : arguments) {
      if (const auto* operand = argument.get<Operand>()) found.push_back(operand);
    }
    return found;
  }

 private:
  const Argument* lookup(std::string_view name) const {
    const auto found = std::ranges::find(arguments, name, &Argument::name);
    return found == arguments.end() ? nullptr : &*found;
  }

  template <class Content>
  const Content& required(std::string_view name) const {
    const Argument* argument = lookup(name);
    const Content* content = argument != nullptr ? argument->get<Content>() : nullptr;
    if (content == nullptr) throw Error(text(op, ": ", name, " is missing or of the wrong kind"));
    return *content;
  }
};

// A node as the other side sees it. Borrows from the node.
class NodeView {
 public:
  explicit NodeView(const Node& node) {
    arguments_.reserve(node.arguments.size());
    for (const Argument& argument : node.arguments) arguments_.push_back(argument.abi());
    node_ = {sizeof node_,      node.layer,        node.op.c_str(),
             arguments_.data(), arguments_.size(), node.result.abi()};
  }
  NodeView(const NodeView&) = delete;
  NodeView& operator=(const NodeView&) = delete;

  const tensai_node* get() const { return &node_; }

 private:
  std::vector<tensai_argument> arguments_;
  tensai_node node_{};
};

}  // namespace tensai
