#include "host/core/graph/builder.hpp"

#include <fmt/format.h>

#include <deque>

#include "host/core/checkpoint/model_file.hpp"
#include "host/core/graph/balancing.hpp"
#include "host/core/graph/checkpoint_reader.hpp"
#include "host/core/graph/media_rows.hpp"
#include "host/core/graph/narrowing.hpp"
#include "host/core/graph/op_rules.hpp"
#include "host/core/graph/rotation.hpp"
#include "host/core/graph/side_products.hpp"
#include "host/core/graph/spreading.hpp"
#include "host/core/support/fail.hpp"
#include "tensai/adopt.hpp"
#include "tensai/status.hpp"

using namespace tensai;

namespace {

// A family may read a list of all layers for each one.
constexpr size_t kMaxLayers = 1024;

// A state's size is a product of settings, and an activation has a row for each token of a chunk,
// so a small file of thin tensors could ask for gigabytes.
void refuse_outsized_values(const Graph& graph) {
  size_t weights = 0;
  for (const auto& [id, weight] : graph.weights) weights += element_count(weight.shape);
  const size_t widest = std::max(weights / 64, size_t{1} << 16);
  size_t states = 0;
  for (const Node& node : graph.nodes) {
    if (traits_of(node).recurrent) states += node.result.size();
    if (node.result.kind == Kind::tokens && node.result.size() > widest) {
      fail("layer {} has {} values for each token; the limit is {} for a model of {} weights",
           node.layer, node.result.size(), widest, weights);
    }
  }
  if (states > std::max(weights, size_t{1} << 20)) {
    fail("the settings call for a recurrent state of {} values, more than the model's {} weights",
         states, weights);
  }
}

}  // namespace

struct tensai_builder {
  CheckpointReader reader;
  BuildOptions options;
  Graph graph;
  std::deque<Operand> values;  // the family holds pointers into them
  std::map<uint32_t, Weight> declared;
  std::map<std::pair<uint32_t, std::string>, uint32_t> uses;
  std::optional<SideProducts> side_products;
  Argument answer;
  bool accounts_for_settings = false;  // else the family predates that rule

  std::string settings_prefix;  // of a program's own
  std::string architecture{reader.architecture()};

  tensai_model model() {
    return {.struct_size = sizeof(tensai_model),
            .is_gguf = reader.is_gguf(),
            .architecture = architecture.c_str(),
            .context = options.context,
            .builder = this,
            .wants_notes = options.notes != nullptr,
            .program = options.program.c_str()};
  }

  void describe(const tensai_family_interface& family) {
    const tensai_model shown = model();
    check(family.describe(&shown));
    reader.refuse_unread_tensors();
    if (!options.program.empty() && settings_prefix.empty()) return;
    for (UnreadSetting& setting : reader.unread_settings(settings_prefix)) {
      if (setting.changes_results && accounts_for_settings) {
        fail("the setting {} is not supported for {}, and may change the results{}", setting.key,
             architecture, reader.is_gguf() ? "" : "; if it does not, remove it from config.json");
      }
      graph.skipped_settings.push_back(std::move(setting.key));
    }
  }

  const Operand& add_node(Node node) {
    if (node.layer > kMaxLayers) fail("the model has more than {} layers", kMaxLayers);
    const bool is_note = node.op.starts_with("gguf_");
    if (options.notes != nullptr && (is_note || node.op == "weight"))
      options.notes->push_back(node);
    // A note takes no id, so that a model's weights have the same ones with notes and without.
    static const Operand kNothing;
    if (is_note) return kNothing;
    if (node.op == "weight") {
      const Weight& weight = declared[next_id()] = reader.weight(node);
      return add_value({.kind = Kind::weight, .shape = weight.shape});
    }
    if (node.op == "input") {
      const auto [entry, is_new] = graph.inputs.try_emplace(node.word("name"));
      if (!is_new) fail("the input '{}' is declared twice", entry->first);
      return entry->second =
                 add_value({.kind = Kind::tokens, .shape = stated_shape(node, "shape")});
    }
    if (!graph.nodes.empty() && node.layer < graph.nodes.back().layer) {
      fail("{}: layer {} comes after layer {}", node.op, node.layer, graph.nodes.back().layer);
    }
    for (Argument& argument : node.arguments) {
      auto* input = std::get_if<Operand>(&argument.content);
      if (input == nullptr) continue;
      check_view(*input);
      if (input->kind == Kind::weight) *input = use_weight(node, argument.name, *input);
    }
    Operand result = rule_for(node).result(node);
    if (node.op == "kv_state")
      result.encoding = options.precision == Precision::f32 ? "F32" : "F16";
    if (options.precision == Precision::f32)
      std::erase_if(node.arguments, [](const Argument& each) { return each.name == "may_round"; });
    if (looks_ahead(node)) graph.causal = false;
    if (traits_of(node).lookup) {
      const std::string_view by = node.word("by", "token");
      size_t& limit = by == "token"      ? graph.vocabulary
                      : by == "position" ? graph.position_limit
                                         : graph.segment_limit;
      limit = std::min(limit, node.input("table").shape[0]);
    }
    node.result = add_value(std::move(result));
    graph.nodes.push_back(std::move(node));
    return values.back();
  }

  void declare(const Argument& fact) {
    const Node facts{"declare", 0, {fact}};
    if (const auto* entry = fact.get<Operand>()) {
      check_view(*entry);
      if (!options.program.empty()) {
        if (entry->kind != Kind::tokens) fail("the output '{}' is no activation", fact.name);
        graph.exposed.push_back(graph.output = graph.results[fact.name] = *entry);
      } else if (fact.name == options.entry) {
        graph.output = *entry;
      }
    } else if (fact.name == "settings_prefix") {
      settings_prefix = facts.word(fact.name);
    } else if (fact.name == "ignored_tensors") {
      reader.ignore_tensors(facts.word(fact.name));
    } else if (fact.name == "accounts_for_settings") {
      accounts_for_settings = true;
    } else if (fact.name == "context_length") {
      graph.context_length = facts.number(fact.name, size_t{0});
    } else {
      fail("this host does not know the fact '{}': the plugin needs a newer one", fact.name);
    }
  }

  void run_passes(const Checkpoint& checkpoint) {
    if (!options.program.empty() && graph.results.empty())
      fail("the family describes no program '{}'", options.program);
    if (graph.output.kind != Kind::tokens) {
      fail("this model gives no {}{}", options.entry,
           graph.causal || options.entry != "logits" ? "" : ": it is an encoder, for `embed`");
    }
    if (graph.context_length == 0) fail("the family declared no context_length");
    graph.value_count = next_id();
    graph.checkpoint = &checkpoint;
    if (options.takes_media) add_media_inputs(graph);
    if (!options.adapters.empty()) side_products.emplace(graph, *options.notes);
    apply_stored_rotation(graph, checkpoint);
    drop_unused_nodes(graph);
    spread_outliers(graph);
    if (options.program.empty()) balance_output_head(graph);
  }

  void finish(const Checkpoint& checkpoint) {
    for (const auto& adapter : options.adapters) side_products->add(*adapter, graph);
    if (options.program.empty()) narrow_to_outputs(graph);
    within_file(checkpoint.path(), [&] { refuse_outsized_values(graph); });
  }

 private:
  uint32_t next_id() const { return static_cast<uint32_t>(values.size()); }

  const Operand& add_value(Operand value) {
    value.id = next_id();
    return values.emplace_back(std::move(value));
  }

  void check_view(const Operand& view) const {
    if (view.id >= values.size() || view.kind != values[view.id].kind || view.shape.empty() ||
        (view.is_activation() ? view.size() != values[view.id].size()
                              : view.shape != values[view.id].shape)) {
      fail("the family used a value that its graph does not have");
    }
  }

  // A tied table is read from the file by `embed` and rounded and packed for `linear`: two weights.
  Operand use_weight(const Node& node, std::string_view role, const Operand& operand) {
    Weight weight = declared.at(operand.id);
    if (role == "weight" && is_matmul(node)) {
      weight.encoding = &matrix_encoding(weight, options.precision);
    } else if (!traits_of(node).lookup) {
      weight.encoding = find_encoding("F32");
    }
    const auto [entry, is_new] = uses.try_emplace({operand.id, node.op}, next_id());
    if (is_new) {
      add_value({0, Kind::weight, weight.shape, std::string(weight.encoding->name)});
      graph.weights.emplace(entry->second, std::move(weight));
    }
    return values[entry->second];
  }
};

namespace tensai {
namespace {

template <auto Question>
tensai_status answer(tensai_builder* builder, tensai_name name, tensai_argument* out) {
  return guarded([&] {
    builder->answer = (builder->reader.*Question)(name);
    *out = builder->answer.abi();
  });
}

}  // namespace

const tensai_builder_interface& builder_service() {
  static constexpr tensai_builder_interface kService{
      .struct_size = sizeof kService,
      .setting = answer<&CheckpointReader::setting>,
      .tensor_shape = answer<&CheckpointReader::tensor_shape>,
      .read_tensor = answer<&CheckpointReader::read_tensor>,
      .add_node =
          [](tensai_builder* builder, const tensai_node* node, tensai_value* result) {
            tensai_node asked = adopt(node);
            asked.result = {.encoding = ""};  // which the family need not have filled in
            return guarded([&] { *result = builder->add_node(Node::from_abi(asked)).abi(); });
          },
      .declare =
          [](tensai_builder* builder, const tensai_argument* fact) {
            return guarded([&] { builder->declare(Argument::from_abi(*fact)); });
          }};
  return kService;
}

Graph build_graph(const tensai_family_interface& family, const Checkpoint& checkpoint,
                  const BuildOptions& options) {
  tensai_builder builder{CheckpointReader(checkpoint), options, {.vocabulary = SIZE_MAX}};
  // An adapter may be in the other container, and the notes tell the way between the two.
  std::vector<Node> notes;
  if (!options.adapters.empty() && options.notes == nullptr) builder.options.notes = &notes;
  within_file(checkpoint.path(), [&] {
    builder.describe(family);
    builder.run_passes(checkpoint);
  });
  builder.finish(checkpoint);
  return std::move(builder.graph);
}

void check_supported(const tensai_family_interface& family, const Checkpoint& checkpoint) {
  tensai_builder builder{CheckpointReader(checkpoint)};
  try {
    within_file(checkpoint.path(), [&] { builder.describe(family); });
  } catch (const Error&) {
    if (!checkpoint.tensors().empty() || !builder.reader.was_asked_about_tensors()) throw;
  }
}

void show_settings(const Checkpoint& checkpoint,
                   const std::function<void(const tensai_model&)>& ask) {
  tensai_builder builder{CheckpointReader(checkpoint)};
  within_file(checkpoint.path(), [&] { ask(builder.model()); });
}

std::string describe_skipped_settings(const Graph& graph) {
  constexpr size_t kMostNamed = 8;
  const std::span keys(graph.skipped_settings);
  if (keys.empty()) return "";
  return fmt::format("{}: running without the unknown setting{} {}{}",
                     graph.checkpoint->path().string(), keys.size() == 1 ? "" : "s",
                     fmt::join(keys.first(std::min(keys.size(), kMostNamed)), ", "),
                     keys.size() > kMostNamed ? ", ..." : "");
}

}  // namespace tensai
