#include "host/core/graph/side_products.hpp"

#include <cstring>
#include <ranges>
#include <set>
#include <utility>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/scheduler/pack_cache.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

using Site = SideProducts::Site;

std::string module_of(std::string_view tensor) {
  constexpr std::string_view kSuffix = ".weight";
  return std::string(
      tensor.substr(0, tensor.ends_with(kSuffix) ? tensor.size() - kSuffix.size() : tensor.size()));
}

// A module's name starts with those of the classes around the model, which differ between its
// files, the adapter's, and releases of transformers.
std::string_view without_wrappers(std::string_view name) {
  for (const std::string_view wrapper :
       {"base_model.", "model.", "language_model.", "text_model.", "transformer."}) {
    if (name.starts_with(wrapper)) return without_wrappers(name.substr(wrapper.size()));
  }
  return name;
}

// A family's notes, by the GGUF's name for the module that they are about.
class Notes {
 public:
  explicit Notes(std::span<const Node> notes) {
    for (const Node& note : notes) {
      const std::string_view name = note.word(note.op == "weight" ? "gguf" : "name", "");
      if (!name.empty()) notes_[{note.op, module_of(name)}].push_back(&note);
    }
  }

  std::span<const Node* const> of(const std::string& op, const std::string& module) const {
    const auto found = notes_.find({op, module});
    return found == notes_.end() ? std::span<const Node* const>() : found->second;
  }

 private:
  std::map<std::pair<std::string, std::string>, std::vector<const Node*>> notes_;
};

bool is_lookup(const Site& site) { return traits_of(site.node).lookup; }

bool has_same_part(const Node& note) {
  if (!note.has("gguf_part") || !note.has("hf_part"))
    return note.has("gguf_part") == note.has("hf_part");
  return note.numbers("gguf_part") == note.numbers("hf_part");
}

// One axis of a site's weight, as an adapter's tensor has it: whole, and in its container's order.
struct AdapterAxis {
  size_t size;  // in the weight
  Selection kept;
  Order order;

  size_t extent() const { return kept.source_size(size); }
  size_t operator[](size_t index) const { return order.source_index(kept.source_index(index)); }
};

struct AdapterAxes {
  AdapterAxis inputs;  // of a table, its rows
  AdapterAxis outputs;
};

AdapterAxis row_axis(const Site& site) {
  return {site.weight.height(), site.kept_rows, site.row_order};
}
AdapterAxis column_axis(const Site& site) {
  return {site.weight.width(), site.weight.kept_columns, site.column_order};
}

AdapterAxes axes_of(const Site& site, Container base, Container adapter) {
  AdapterAxis rows = row_axis(site);
  AdapterAxis columns = column_axis(site);
  for (Order* order : {&rows.order, &columns.order}) {
    if (base == adapter) *order = {};
    if (adapter == Container::gguf) *order = order->inverse();
  }
  return is_lookup(site) ? AdapterAxes{rows, columns} : AdapterAxes{columns, rows};
}

// A larger value could make a product infinite, and zero times that would spoil the other rows.
void check_values(std::span<const float> values, std::string_view module) {
  constexpr float kLargest = 65504;
  if (!std::ranges::all_of(values, [](float value) { return std::abs(value) <= kLargest; }))
    fail("{} holds a value that is not finite, or is too large at this scale", module);
}

std::vector<float> values_of(const Tensor& tensor) {
  std::vector<float> values(element_count(tensor.shape));
  tensor.encoding->decode(tensor.bytes.data(), values.size(), values.data());
  return values;
}

// PEFT saves the embeddings and the head whole once either is adapted. They are the base's own,
// unless tokens were added or trained.
void check_same_matrix(const Tensor& copy, Weight weight, std::string_view module) {
  if (copy.shape != weight.shape) {
    fail("it replaces {} with a matrix of {}, where the model has {}: that is not supported",
         module, shape_text(copy.shape), shape_text(weight.shape));
  }
  const double allowed = weight.source->encoding->quantized() ? 0.25 : 1e-4;
  weight.encoding = find_encoding("F32");
  std::vector<float> own(weight.width());
  std::vector<float> copied(weight.width());
  std::vector<std::byte> scratch;
  for (size_t row = 0; row < weight.height(); ++row) {
    std::memcpy(own.data(), weight.rows(row, 1, scratch).data(), weight.row_bytes());
    copy.encoding->decode(&copy.bytes[row * copy.encoding->bytes(own.size())], own.size(),
                          copied.data());
    double apart = 0;
    double length = 1e-6;  // so that rounding may empty a row that was nearly so
    for (const auto [ours, theirs] : std::views::zip(own, copied)) {
      apart += (ours - theirs) * (ours - theirs);
      length += ours * ours;
    }
    if (!(apart <= allowed * length))
      fail("it replaces row {} of {} with other values: that is not supported", row, module);
  }
}

// Builds one adapter's nodes and weights.
class SideBuilder {
 public:
  SideBuilder(Graph& graph, Container container)
      : graph_(graph), container_(container), added_{.is_used = activation({1})} {}

  // The nodes that follow the site's. The last has the site's result, and `sum` is what it adds to.
  std::vector<Node> nodes(const Site& site, const Adapter::Module& module, std::string_view name,
                          const Operand& sum) {
    const auto [a, b] = factors(site, module, name);
    const uint32_t layer = site.node.layer;
    const Operand thin = activation({b.width()});
    const Operand switched = activation(thin.shape);
    const Operand change = activation(sum.shape);
    Node first{site.node.op, layer, {{is_lookup(site) ? "table" : "weight", a}}, thin};
    for (const Argument& argument : site.node.arguments) {
      if (argument.name == "x" || argument.name == "by") first.arguments.push_back(argument);
    }
    return {
        first,
        {"binary", layer, {{"function", "multiply"}, {"a", thin}, {"b", added_.is_used}}, switched},
        {"linear", layer, {{"x", switched}, {"weight", b}}, change},
        {"binary", layer, {{"function", "add"}, {"a", sum}, {"b", change}}, site.node.result}};
  }

  Operand activation(Shape shape) { return {graph_.value_count++, Kind::tokens, std::move(shape)}; }

  void finish() {
    graph_.inputs[text("adapter ", graph_.adapters.size() + 1)] = added_.is_used;
    graph_.adapters.push_back(added_);
  }

 private:
  std::pair<Operand, Operand> factors(const Site& site, const Adapter::Module& module,
                                      std::string_view name) {
    const auto [inputs, outputs] = axes_of(site, graph_.checkpoint->container(), container_);
    const size_t rank = module.b->shape[1];
    const size_t given = module.a->shape[module.is_a_transposed ? 0 : 1];
    if (given != inputs.extent() || module.b->shape[0] != outputs.extent()) {
      fail("it is for another model: its {} has {} inputs and {} outputs, and that of {} {} and {}",
           name, given, module.b->shape[0], graph_.checkpoint->path().string(), inputs.extent(),
           outputs.extent());
    }
    const std::vector<float> a = values_of(*module.a);
    const std::vector<float> b = values_of(*module.b);
    const auto of_a = [&](size_t term, size_t input) {
      return a[module.is_a_transposed ? inputs[input] * rank + term : term * given + inputs[input]];
    };
    const auto of_b = [&](size_t output, size_t term) {
      return static_cast<float>(module.scale * b[outputs[output] * rank + term]);
    };
    const Operand second = matrix(name, outputs.size, rank, of_b);
    if (is_lookup(site)) {
      const auto of_table = [&](size_t input, size_t term) { return of_a(term, input); };
      return {matrix(name, inputs.size, rank, of_table), second};
    }
    // The input of a balanced head has been divided by these.
    const std::vector<float>& balance =
        graph_.weights.at(site.node.input("weight").id).column_factors;
    const auto balanced = [&](size_t term, size_t input) {
      return of_a(term, input) * (balance.empty() ? 1 : balance[input]);
    };
    return {matrix(name, rank, inputs.size, balanced), second};
  }

  Operand matrix(std::string_view name, size_t height, size_t width, const auto& value_at) {
    struct Held {
      std::vector<float> values;
      Tensor tensor;
    };
    const auto held = std::make_shared<Held>(std::vector<float>(height * width));
    for (size_t row = 0; row < height; ++row) {
      for (size_t column = 0; column < width; ++column)
        held->values[row * width + column] = value_at(row, column);
    }
    check_values(held->values, name);
    const auto bytes = std::as_bytes(std::span(held->values));
    const Tensor& tensor = held->tensor = {find_encoding("F32"), {height, width}, bytes};
    added_.digest = hash_of(added_.digest +
                            hash_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
    graph_.weights[graph_.value_count] = {.name = text("the adapter of ", name),
                                          .shape = tensor.shape,
                                          .encoding = tensor.encoding,
                                          .source = &tensor,
                                          .computed = held};
    return {graph_.value_count++, Kind::weight, tensor.shape, "F32"};
  }

  Graph& graph_;
  Container container_;
  GraphAdapter added_;
};

}  // namespace

SideProducts::SideProducts(const Graph& graph, std::span<const Node> notes) {
  const Notes by_module(notes);
  const bool is_gguf = graph.checkpoint->container() == Container::gguf;
  std::set<const Tensor*> tables;
  for (const Node& node : graph.nodes) {
    if (node.op != "linear" && !traits_of(node).lookup) continue;
    const Weight& weight = graph.weights.at(node.input(is_matmul(node) ? "weight" : "table").id);
    Site site{node, weight, module_of(weight.gguf_name), is_gguf ? "" : module_of(weight.name),
              weight.kept_rows};
    for (const Node* note : by_module.of("weight", site.gguf_module)) {
      if (!has_same_part(*note)) {
        (is_gguf ? site.hf_module : site.gguf_module).clear();
      } else if (is_gguf) {
        site.hf_module = module_of(note->word("hf", ""));
      }
    }
    if (is_lookup(site)) {
      tables.insert(weight.source);
    } else if (tables.contains(weight.source)) {
      // A tied head is adapted apart from its table, under the names of a head of its own.
      site.gguf_module = "output";
      site.hf_module = "lm_head";
    }
    for (const Node* note : by_module.of("gguf_fused", site.gguf_module)) {
      if (note->number("first", size_t{0}) != weight.kept_rows.first) continue;
      sites_.push_back({node, weight, note->word("gguf"), note->word("hf")});
    }
    sites_.push_back(std::move(site));
  }
  for (Site& site : sites_) {
    for (const Node* note : by_module.of("gguf_order", site.gguf_module)) {
      const bool columns = note->has("inputs");
      (columns ? site.column_order : site.row_order) = Order::of_note(
          *note, (columns ? column_axis(site) : row_axis(site)).extent(), site.weight.name);
    }
  }
}

void SideProducts::add(const Adapter& adapter, Graph& graph) const {
  const Container container = adapter.file.container();
  std::multimap<std::string_view, const Site*> sites_by_name;
  for (const Site& site : sites_) {
    const std::string& name = container == Container::gguf ? site.gguf_module : site.hf_module;
    if (!name.empty()) sites_by_name.emplace(without_wrappers(name), &site);
  }
  SideBuilder builder(graph, container);
  within_file(adapter.file.path(), [&] {
    for (const auto& [name, module] : adapter.modules) {
      const auto [first, last] = sites_by_name.equal_range(without_wrappers(name));
      if (first == last) {
        fail(
            "{} has no matrix {} to adapt: the adapter is for another model, or changes experts, "
            "norms or a vision tower, which is not supported",
            graph.checkpoint->path().string(), name);
      }
      // The parts of a fused matrix are a site each.
      for (const Site* site : std::ranges::subrange(first, last) | std::views::values) {
        if (module.base != nullptr) check_same_matrix(*module.base, site->weight, name);
        const auto product = std::ranges::find(graph.nodes, site->node.result.id,
                                               [](const Node& node) { return node.result.id; });
        if (module.a == nullptr || product == graph.nodes.end()) continue;
        product->result = builder.activation(product->result.shape);
        graph.nodes.insert_range(product + 1, builder.nodes(*site, module, name, product->result));
      }
    }
  });
  builder.finish();
}

}  // namespace tensai
