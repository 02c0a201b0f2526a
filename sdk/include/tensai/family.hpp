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

// Part of a fused tensor: of every `period` outputs, the `run` that start at `first`.
struct Part {
  size_t first = 0;
  size_t run = 0;
  size_t period = 0;  // 0: the whole tensor
  size_t axis = 0;    // of the outputs: 1 in a stack of experts
};

// How the containers' tensors differ from the weight. Axes of size 1 never count, and a name with
// a `*` stands for one tensor for each matrix of a stack.
struct WeightOptions {
  Part gguf_part;
  Part hf_part;
  bool hf_transposed = false;  // the last two axes
  std::string hf_function;     // "one_plus" or "minus_exp", of each value of a vector
  // Keeps at least this many bits when a float checkpoint is quantized at load.
  int least_bits = 0;
  // The tensor's axes after the first are one, as for a convolution that is run as `linear`.
  bool flattened = false;
};

// From `first` on, a tensor's outputs or inputs are [..., outer, inner, run] in Hugging Face, and
// [..., inner, outer, run] in a GGUF.
struct GgufOrder {
  bool inputs = false;
  size_t first = 0;
  size_t outer = 1;
  size_t inner = 1;
  size_t run = 1;
};

class Model {
 public:
  explicit Model(const tensai_model& model) : model_(model), wants_notes_(model.wants_notes != 0) {}

  bool is_gguf() const { return model_.is_gguf != 0; }
  std::string_view architecture() const { return model_.architecture; }
  // What `-ctx` asked for, or 0.
  size_t requested_context() const { return model_.context; }
  // One that the family's pipeline lists, or "" for the text model.
  std::string_view program() const { return model_.program != nullptr ? model_.program : ""; }

  // Settings. GGUF keys go without the architecture in front, and a multimodal config's
  // `text_config` is searched before its top level. The keys of a folder's image processor start
  // with "image_processor.". With no `otherwise`, one is required.
  bool has(const Name& key) const { return !setting(key).absent(); }
  bool is_word(const Name& key) const { return setting(key).get<std::string>() != nullptr; }
  Numbers numbers(const Name& key) const { return get<Numbers>(key, "numbers"); }
  double number(const Name& key, std::optional<double> otherwise = {}) const {
    const double value = read_number(key, otherwise);
    return value == 0 ? 0 : noted(key, value);
  }
  size_t count(const Name& key, std::optional<size_t> otherwise = {}) const {
    if (otherwise && !has(key)) return *otherwise == 0 ? 0 : noted(key, *otherwise);
    return noted(key, whole(key, read_number(key)));
  }
  // For what a model may lack, which files state as 0 or not at all.
  size_t count_or_zero(const Name& key) const {
    return read_number(key, 0) == 0 ? noted(key, size_t{0}) : count(key);
  }
  // For a setting that is one number for all layers, or a list.
  size_t count_for_layer(const Name& key, size_t layer) const {
    return whole(key, for_layer(key, layer));
  }
  bool flag_for_layer(const Name& key, size_t layer) const { return for_layer(key, layer) != 0; }
  bool flag(const Name& key, bool otherwise) const {
    return noted(key, read_number(key, otherwise ? 1 : 0) != 0);
  }
  std::string word(const Name& key, const std::string& otherwise) const {
    return has(key) ? get<std::string>(key, "text") : otherwise;
  }
  // Refuses a model that asks for something that the family does not implement.
  [[noreturn]] void unsupported(const Name& key, std::string_view value) const {
    throw Error(text(spelling(key), " is ", value, ", which is not supported"));
  }

  void refuse_if_set(const Name& key) const {
    if (const double value = number(key, 0); value != 0) unsupported(key, text("set to ", value));
  }
  // A model with a setting that nobody asked for is refused, if its name suggests that it changes
  // the results. This is for those that do not. An object's key stands for all within it.
  void ignore_settings(std::initializer_list<Name> keys) const {
    for (const Name& key : keys) setting(key);
  }
  [[noreturn]] void reject(const Name& key, std::string_view expected) const {
    throw Error(text("the setting ", spelling(key), " must be ", expected));
  }

  // A GGUF with a tensor that nobody asked for is refused, unless its name starts like this.
  void ignore_gguf_tensors(const std::string& prefix) { declare({"ignored_tensors", prefix}); }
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
                          describe_part("gguf_part", options.gguf_part),
                          describe_part("hf_part", options.hf_part),
                          {"hf_transposed", options.hf_transposed, false},
                          {"hf_function", options.hf_function},
                          {"least_bits", options.least_bits, 0},
                          {"flattened", options.flattened, false}});
  }

  // Notes tell `quantize` how to write a Hugging Face checkpoint as a GGUF, and do nothing at other
  // times. Weights note themselves, as do numbers, counts and flags read with both spellings. The
  // C++ type decides the GGUF's. The key "architecture" overrides the plugin's first.
  void note(const std::string& key, double value) const { note_setting(key, "number", value); }
  void note(const std::string& key, size_t value) const { note_setting(key, "count", value); }
  void note(const std::string& key, bool value) const { note_setting(key, "flag", value); }
  void note_word(const std::string& key, const std::string& value) const {
    note_setting(key, "text", value);
  }
  void note_counts(const std::string& key, const Numbers& values) const {
    note_setting(key, "counts", values);
  }
  // Call these once for each layer, in order.
  void note_for_layer(const std::string& key, size_t value) const {
    note_setting(key, "layer_count", value);
  }
  void note_for_layer(const std::string& key, bool value) const {
    note_setting(key, "layer_flag", value);
  }
  // A vector that only the GGUF has.
  void note_tensor(const std::string& name, const Numbers& values) const {
    add_note("gguf_tensor", {{"name", name}, {"values", values}});
  }
  // For a tensor, or for a module's weight and bias.
  void note_order(const Name& name, const GgufOrder& order) const {
    add_note("gguf_order", {{"name", name.gguf},
                            {"inputs", order.inputs, false},
                            {"first", order.first},
                            {"outer", order.outer},
                            {"inner", order.inner},
                            {"run", order.run}});
  }
  // For reading settings that the GGUF states in another way.
  Model without_notes() const {
    Model quiet = *this;
    quiet.wants_notes_ = false;
    return quiet;
  }

  // Nodes added from now on belong to this layer, which is placed as a whole.
  void begin_layer(size_t layer) { layer_ = static_cast<uint32_t>(layer); }

  Value add(std::string op, std::initializer_list<With> arguments) {
    return add(Node{std::move(op), 0, {arguments.begin(), arguments.end()}});
  }
  Value add(Node node) {
    node.layer = layer_;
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
    const Name nested = Name{model_.architecture + std::string("."), "text_config."} + key;
    return is_gguf() || !ask(host().setting, nested).absent() ? nested : Name{nested.gguf, key.hf};
  }
  std::string spelling(const Name& key) const {
    return is_gguf() ? full_key(key).gguf : full_key(key).hf;
  }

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

  double read_number(const Name& key, std::optional<double> otherwise = {}) const {
    if (otherwise && !has(key)) return *otherwise;
    const Numbers list = get<Numbers>(key, "a number");
    if (list.size() != 1 || !std::isfinite(list[0])) reject(key, "a number");
    return list[0];
  }

  template <class Number>
  Number noted(const Name& key, Number value) const {
    if (!key.hf.empty()) note(key.gguf, value);
    return value;
  }
  void note_setting(const std::string& key, const std::string& type, const auto& value) const {
    if (!key.empty()) add_note("gguf_setting", {{"key", key}, {"type", type}, {"value", value}});
  }
  void add_note(const char* op, std::initializer_list<With> arguments) const {
    if (wants_notes_) without_notes().add(op, arguments);
  }

  double for_layer(const Name& key, size_t layer) const {
    const Numbers list = numbers(key);
    if (list.size() != 1 && layer >= list.size()) reject(key, "a number for each layer");
    return list[list.size() == 1 ? 0 : layer];
  }

  size_t whole(const Name& key, double value) const {
    if (value >= 1 && value <= 0x1p30 && value == std::floor(value)) {
      return static_cast<size_t>(value);
    }
    reject(key, text("a whole number from 1 to 2^30, not ", value));
  }

  static With describe_part(std::string name, const Part& part) {
    if (part.period == 0) return {std::move(name), Value{}};
    const Shape fields{part.axis, part.first, part.run, part.period};
    return {std::move(name), Numbers(fields.begin(), fields.end())};
  }

  tensai_model model_;
  bool wants_notes_;
  uint32_t layer_ = 0;
};

namespace detail {

template <void (*Describe)(Model&)>
struct FamilyKind {
  using Service = tensai_builder_interface;
  static constexpr auto kLastServiceField = &Service::declare;
  static constexpr const char* kServiceId = TENSAI_BUILDER_ID;
  static constexpr const char* kId = TENSAI_FAMILY_ID;
  static constexpr tensai_family_interface kInterface{
      sizeof(tensai_family_interface), [](const tensai_model* source) {
        return guarded([&] {
          Model model(adopt(source));
          Describe(model);
          model.declare({"accounts_for_settings", true});
        });
      }};
};

}  // namespace detail
}  // namespace tensai

// Makes this library a family plugin. `describe` is a `void(tensai::Model&)`.
#define TENSAI_FAMILY(describe)                        \
  extern "C" const tensai_plugin tensai_plugin_entry = \
      tensai::detail::plugin_entry<tensai::detail::FamilyKind<(describe)>>()
