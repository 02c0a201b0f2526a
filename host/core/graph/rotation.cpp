#include "host/core/graph/rotation.hpp"

#include <fmt/format.h>

#include <bit>
#include <set>
#include <utility>

#include "host/core/graph/op_rules.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr std::string_view kTable = "token_embd.weight";

std::string key(std::string_view name) { return text("prism.hadamard.", name); }

// What the keys say, once it is known to be consistent.
class Rotation {
 public:
  Rotation(const Checkpoint& checkpoint, int64_t version) : config_(checkpoint.config()) {
    if (version != 1 && version != 2)
      fail("{} is {}; only 1 and 2 are known", key("version"), version);
    one_of("transform", {"normalized-sylvester-walsh-hadamard"});
    one_of("axis", {"input-last-dimension"});
    const int64_t block = config_.integer(key("block_size")).value_or(0);
    block_ = static_cast<size_t>(block);
    if (block < 0 || !std::has_single_bit(block_)) {
      fail("{} should be a power of two, but is {}", key("block_size"), block);
    }
    has_signs_ = one_of("sign_mode", {"explicit", "identity"}) == "explicit";
    if (has_signs_) read_signs();
    read_names(checkpoint, version == 2);
    if (config_.flag(key("gdn_v_grouped")).value_or(false)) read_heads(checkpoint.architecture());
  }

  bool rotates_input_of(const Weight& weight) const { return listed_.contains(weight.name); }
  bool is_rotated_table(const Weight& weight) const { return table_ && weight.name == kTable; }

  // The arguments of the op that goes before a product with `weight`, or after its look-up.
  std::vector<Argument> arguments(const Weight& weight) const {
    const size_t width = weight.width();
    if (width % block_ != 0) {
      fail("{} is {}, which does not divide the {} inputs of {}", key("block_size"), block_, width,
           weight.name);
    }
    std::vector<Argument> arguments{{"block", Numbers{static_cast<double>(block_)}}};
    if (has_signs_) {
      const auto signs = signs_.find(static_cast<double>(width));
      if (signs == signs_.end())
        fail("{} lacks {}, for {}", key("sign_widths"), width, weight.name);
      arguments.push_back({"negated", signs->second});
    }
    if (reorders(weight)) arguments.push_back({"transposed", heads_});
    return arguments;
  }

  bool reorders(const Weight& weight) const {
    return !heads_.empty() && weight.name.ends_with(".ssm_out.weight");
  }

 private:
  std::string_view one_of(std::string_view name, const std::vector<std::string_view>& known) const {
    const std::string_view value = config_.string(key(name)).value_or("");
    if (std::ranges::count(known, value) != 0) return value;
    fail("{} is '{}'; only {} can be run", key(name), value, fmt::join(known, " or "));
  }

  void read_signs() {
    std::span<const double> values = config_.numbers(key("sign_values"));
    const auto refuse = [] {
      fail("{} should hold 1 or -1 for each input of each of {}", key("sign_values"),
           key("sign_widths"));
    };
    for (const double width : config_.numbers(key("sign_widths"))) {
      const bool fits = width >= 1 && width <= static_cast<double>(values.size());
      if (!fits) refuse();
      if (signs_.contains(width)) fail("{} lists {} twice", key("sign_widths"), width);
      const auto count = static_cast<size_t>(width);
      Numbers& words = signs_[width] = Numbers(divide_up(count, 32));
      for (size_t i = 0; i < count; ++i) {
        if (values[i] != 1 && values[i] != -1) refuse();
        if (values[i] < 0) words[i / 32] += 1U << (i % 32);
      }
      values = values.subspan(count);
    }
    if (!values.empty()) refuse();
  }

  void read_names(const Checkpoint& checkpoint, bool tied) {
    for (const std::string_view name : config_.strings(key("weight_names"))) {
      if (checkpoint.find_tensor(name) == nullptr || !listed_.insert(name).second) {
        fail("{} lists {}, which is missing or listed twice", key("weight_names"), name);
      }
    }
    if (listed_.empty()) fail("{} is missing or empty", key("weight_names"));
    for (const std::string_view name : config_.strings(key("inverse_weight_names"))) {
      if (name != kTable)
        fail("{} may list only {}, not {}", key("inverse_weight_names"), kTable, name);
      table_ = true;
    }
    const bool shares_table = table_ && checkpoint.find_tensor("output.weight") == nullptr;
    if (tied != shares_table || tied != config_.flag(key("tied_output")).value_or(false)) {
      fail("a rotated {} with no output.weight goes with {} 2 and {}, and only with them", kTable,
           key("version"), key("tied_output"));
    }
    if (tied) listed_.insert(kTable);
  }

  // A delta net's value heads are tiled, but its output matrix was rotated with them grouped.
  void read_heads(std::string_view architecture) {
    const int64_t keys = config_.integer(text(architecture, ".ssm.group_count")).value_or(0);
    const int64_t values = config_.integer(text(architecture, ".ssm.time_step_rank")).value_or(0);
    if (keys < 1 || values <= keys) return;
    const int64_t copies = values / keys;
    heads_ = {static_cast<double>(copies), static_cast<double>(keys)};
  }

  const SettingsFile& config_;
  size_t block_ = 0;
  bool has_signs_ = false;
  bool table_ = false;
  std::map<double, Numbers> signs_;  // by width
  std::set<std::string_view> listed_;
  Numbers heads_;
};

class Rewriter {
 public:
  Rewriter(Graph& graph, const Rotation& rotation) : graph_(graph), rotation_(rotation) {}

  void add(Node node) {
    const Weight* table = nullptr;
    for (const Argument& argument : node.arguments) {
      const auto* input = argument.get<Operand>();
      if (input == nullptr || input->kind != Kind::weight) continue;
      const Weight& weight = graph_.weights.at(input->id);
      if (traits_of(node).lookup && rotation_.is_rotated_table(weight)) {
        table = &weight;
      } else if (rotation_.rotates_input_of(weight)) {
        if (!is_matmul(node) || argument.name != "weight") {
          fail("{} lists {}, which is not the matrix of a product", key("weight_names"),
               weight.name);
        }
        rotate_input(node, weight);
      }
    }
    const Operand result = node.result;
    if (table != nullptr) node.result.id = graph_.value_count++;
    graph_.nodes.push_back(node);
    if (table == nullptr) return;
    add_rotation(node.result, *table, node.layer, result)
        .arguments.push_back({"inverse", Numbers{1}});
  }

 private:
  // Products of one input share its rotation.
  void rotate_input(Node& node, const Weight& weight) {
    auto& x = std::get<Operand>(std::ranges::find(node.arguments, "x", &Argument::name)->content);
    const auto [entry, is_new] =
        rotated_.try_emplace({x.id, x.width(), rotation_.reorders(weight)}, graph_.value_count);
    if (is_new) add_rotation(x, weight, node.layer, {graph_.value_count++, x.kind, x.shape});
    x.id = entry->second;
  }

  Node& add_rotation(const Operand& x, const Weight& weight, uint32_t layer,
                     const Operand& result) {
    Node node{"hadamard", layer, rotation_.arguments(weight), result};
    node.arguments.push_back({"x", x});
    rule_for(node).result(node);  // checks the arguments
    return graph_.nodes.emplace_back(std::move(node));
  }

  Graph& graph_;
  const Rotation& rotation_;
  std::map<std::tuple<uint32_t, size_t, bool>, uint32_t> rotated_;
};

}  // namespace

void apply_stored_rotation(Graph& graph, const Checkpoint& checkpoint) {
  const auto version = checkpoint.config().integer(key("version"));
  if (!version) return;
  const Rotation rotation(checkpoint, *version);
  Rewriter rewriter(graph, rotation);
  for (Node& node : std::exchange(graph.nodes, {})) rewriter.add(std::move(node));
}

}  // namespace tensai
