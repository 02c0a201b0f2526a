// What a family's `describe` works with: the checkpoint's settings, and the graph being built.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensai/abi/family.h"
#include "tensai/node.hpp"
#include "tensai/plugin.hpp"

namespace tensai {

// A setting or a tensor as each container spells it; empty where one has no such thing.
struct Name {
  std::string gguf;
  std::string hf;

  Name operator+(const Name& rest) const {
    return {rest.gguf.empty() ? "" : gguf + rest.gguf, rest.hf.empty() ? "" : hf + rest.hf};
  }
  Name operator+(const char* suffix) const {
    return {gguf.empty() ? "" : gguf + suffix, hf.empty() ? "" : hf + suffix};
  }
};

class Model;

// An activation, a weight or a state in a model's graph. A default one is absent.
struct Value : Operand {
  Model* model = nullptr;
};

// One named argument of an op. One that is absent or at its default is left out of the node.
struct With : Argument {
  With(std::string name, const Value& value) : Argument{std::move(name)} {
    if (value.model != nullptr) content = Operand(value);
  }
  With(std::string name, Numbers numbers) : Argument{std::move(name), std::move(numbers)} {}
  With(std::string name, std::string word) : Argument{std::move(name)} {
    if (!word.empty()) content = std::move(word);
  }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  With(std::string name, Number number, std::type_identity_t<std::optional<Number>> usual = {})
      : Argument{std::move(name)} {
    if (number != usual) content = Numbers{static_cast<double>(number)};
  }
};

struct WeightOptions {
  bool hf_transposed = false;
  // Keeps at least this many bits when a float checkpoint is quantized at load.
  int least_bits = 0;
};

class Model {
 public:
  explicit Model(const tensai_model& model) : model_(model) {}

  bool is_gguf() const { return model_.is_gguf != 0; }
  std::string_view architecture() const { return model_.architecture; }
  // What `-ctx` asked for, or 0.
  size_t requested_context() const { return model_.context; }

  // Settings. GGUF keys go without the architecture in front. With no `otherwise`, one is required.
  bool has(const Name& key) const { return !setting(key).absent(); }
  Numbers numbers(const Name& key) const { return get<Numbers>(key, "numbers"); }
  double number(const Name& key, std::optional<double> otherwise = {}) const {
    if (otherwise && !has(key)) return *otherwise;
    const Numbers list = get<Numbers>(key, "a number");
    if (list.size() != 1 || !std::isfinite(list[0])) reject(key, "a number");
    return list[0];
  }
  size_t count(const Name& key, std::optional<size_t> otherwise = {}) const {
    if (otherwise && !has(key)) return *otherwise;
    const double value = number(key);
    if (value < 1 || value > 0x1p30 || value != std::floor(value)) {
      reject(key, text("a whole number from 1 to 2^30, not ", value));
    }
    return static_cast<size_t>(value);
  }
  bool flag(const Name& key, bool otherwise) const { return number(key, otherwise ? 1 : 0) != 0; }
  std::string word(const Name& key, const std::string& otherwise) const {
    return has(key) ? get<std::string>(key, "text") : otherwise;
  }
  // Refuses a model that asks for something that the family does not implement.
  [[noreturn]] void unsupported(const Name& key, std::string_view value) const {
    throw Error(text(spelling(key), " is ", value, ", which is not supported"));
  }

  bool has_tensor(const Name& name) const { return !ask(host().tensor_shape, name).absent(); }
  Shape tensor_shape(const Name& name) const {
    const Argument found = ask(host().tensor_shape, name);
    const auto* dims = found.get<Numbers>();
    if (dims == nullptr || dims->empty()) {
      throw Error(text("the tensor ", is_gguf() ? name.gguf : name.hf, " is missing"));
    }
    return {dims->begin(), dims->end()};
  }
  Numbers read_tensor(const Name& name) const {
    return *ask(host().read_tensor, name).get<Numbers>();
  }

  // A matrix's shape is [outputs, inputs]. Nothing is read yet.
  Value weight(const Name& name, const Shape& shape, const WeightOptions& options = {}) {
    return add("weight", {{"gguf", name.gguf},
                          {"hf", name.hf},
                          {"shape", Numbers(shape.begin(), shape.end())},
                          {"hf_transposed", options.hf_transposed, false},
                          {"least_bits", options.least_bits, 0}});
  }

  // Nodes added from now on belong to this layer, which is placed as a whole.
  void begin_layer(size_t layer) { layer_ = static_cast<uint32_t>(layer); }

  Value add(std::string op, std::initializer_list<With> arguments) {
    const Node node{std::move(op), layer_, {arguments.begin(), arguments.end()}};
    tensai_value result{};
    check(host().add_node(builder(), NodeView(node).get(), &result));
    return {Operand::from_abi(result), this};
  }

  void declare(const With& fact) {
    const tensai_argument argument = fact.abi();
    check(host().declare(builder(), &argument));
  }

 private:
  static const tensai_builder_interface& host() {
    return *detail::host_service<tensai_builder_interface>;
  }
  tensai_builder* builder() const { return model_.builder; }

  Name full_key(const Name& key) const {
    return Name{model_.architecture + std::string(".")} + key;
  }
  std::string spelling(const Name& key) const { return is_gguf() ? full_key(key).gguf : key.hf; }

  Argument ask(decltype(tensai_builder_interface::setting) question, const Name& name) const {
    tensai_argument found{};
    check(question(builder(), {name.gguf.c_str(), name.hf.c_str()}, &found));
    return Argument::from_abi(found);
  }
  Argument setting(const Name& key) const { return ask(host().setting, full_key(key)); }

  template <class Content>
  Content get(const Name& key, std::string_view expected) const {
    const Argument found = setting(key);
    if (found.absent()) throw Error(text("the setting ", spelling(key), " is missing"));
    if (found.get<Content>() == nullptr) reject(key, expected);
    return *found.get<Content>();
  }

  [[noreturn]] void reject(const Name& key, std::string_view expected) const {
    throw Error(text("the setting ", spelling(key), " must be ", expected));
  }

  tensai_model model_;
  uint32_t layer_ = 0;
};

namespace detail {

template <void (*Describe)(Model&)>
struct FamilyKind {
  using Service = tensai_builder_interface;
  static constexpr const char* kServiceId = TENSAI_BUILDER_ID;
  static constexpr const char* kId = TENSAI_FAMILY_ID;
  static constexpr tensai_family_interface kInterface{sizeof(tensai_family_interface),
                                                      [](const tensai_model* source) {
                                                        return guarded([&] {
                                                          Model model(*source);
                                                          Describe(model);
                                                        });
                                                      }};
};

}  // namespace detail
}  // namespace tensai

// Makes this library a family plugin. `describe` is a `void(tensai::Model&)`.
#define TENSAI_FAMILY(describe)                        \
  extern "C" const tensai_plugin tensai_plugin_entry = \
      tensai::detail::plugin_entry<tensai::detail::FamilyKind<describe>>()
