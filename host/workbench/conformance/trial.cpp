#include "host/workbench/conformance/trial.hpp"

#include <cstring>

#include "host/core/engine/engine.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::conformance {
namespace {

using Floats = std::vector<float>;

// The ways of feeding one list of tokens to a model. Each gives a result for every token.
class Feeder {
 public:
  Feeder(Engine& engine, const Expectation& terms)
      : engine_(engine), tokens_(terms.rows), second_segment_(terms.second_segment) {
    std::iota(tokens_.begin(), tokens_.end(), 0);
  }

  // Steps of these sizes, for as long as there are tokens.
  Floats in_steps(std::initializer_list<size_t> sizes) {
    Sequence sequence = engine_.start();
    Floats all;
    for (const size_t size : sizes) {
      const size_t count = std::min(size, tokens_.size() - sequence.size());
      if (count == 0) break;
      const auto tokens = std::span(tokens_).subspan(sequence.size(), count);
      const auto values = engine_.step(feed(sequence, tokens, count)).values;
      all.insert(all.end(), values.begin(), values.end());
    }
    return all;
  }

  // Replaces the last rows of `known`.
  Floats after_detours(Floats known) {
    const size_t half = tokens_.size() / 2;
    const std::vector<Token> detour = {0, 0};
    std::vector<Token> start(tokens_.data(), tokens_.data() + half);
    start.insert(start.end(), detour.begin(), detour.end());
    Sequence first = engine_.start();
    Feed opening = feed(first, start, 1);
    opening.undoable = detour.size();
    engine_.step(opening);
    if (first.rewind(half) != half) fail("a step could not be taken back");

    Sequence second = first.fork();
    const std::array feeds = {feed(second, std::span(tokens_).subspan(half), half / 2),
                              feed(first, detour, 0)};
    const auto values = engine_.step(feeds).values;
    std::ranges::copy_backward(values, known.end());
    return known;
  }

 private:
  Feed feed(Sequence& sequence, std::span<const Token> tokens, size_t outputs) const {
    return {&sequence, tokens, outputs, 0, second_segment_};
  }

  Engine& engine_;
  std::vector<Token> tokens_;
  size_t second_segment_;
};

void compare_with_oracle(Engine& engine, const oracle::Doubles& expected,
                         const Expectation& terms) {
  Feeder feeder(engine, terms);
  const Floats whole = feeder.in_steps({terms.rows});
  const auto judge = [&](const Floats& found, std::string_view how) {
    if (const auto fault = oracle::mismatch(found, expected, terms.share, terms.scale)) {
      fail("{}, {}", how, *fault);
    }
    if (engine.plan().placement.batch_invariant() &&
        std::memcmp(found.data(), whole.data(), std::span(whole).size_bytes()) != 0) {
      fail("{}, the bits differ from one step's, though the device says it is batch-invariant",
           how);
    }
  };
  judge(whole, "in one step");
  if (!engine.plan().graph.causal || terms.rows < 4) return;
  judge(feeder.in_steps({1, 2, 3, 4, 5, 6, 7, 13, terms.rows}), "in small steps");
  judge(feeder.after_detours(whole), "after a rewind and a fork");
}

}  // namespace

void Trial::check_claim(const Node& node) const {
  const tensai_device& table = *device_.table;
  if (node.result.kind == Kind::state &&
      (!table.page_bytes || !table.create_state || !table.copy_page || !table.destroy_state)) {
    fail("it claims {}, but lacks one of the four calls for a state", node.op);
  }
  for (const Operand* input : node.inputs()) {
    if (input->kind == Kind::weight && !table.pack &&
        device_.layout(node, *input).group_rows != 0) {
      fail("it chooses a layout for {}, but has no `pack`", node.op);
    }
  }
  Node longer = node;
  longer.arguments.push_back({"unknown", Numbers{1}});
  if (device_.claims(longer)) fail("it claims {} with an argument that it cannot know", node.op);
  for (size_t index = 0; index < node.arguments.size(); ++index) {
    if (node.arguments[index].get<std::string>() == nullptr) continue;
    Node altered = node;
    std::get<std::string>(altered.arguments[index].content) = "unknown";
    if (device_.claims(altered)) {
      fail("it claims {} with a {} that it cannot know", node.op, node.arguments[index].name);
    }
  }
}

void Trial::expect(Sketch& sketch, const Sketch::Describe& describe,
                   const oracle::Doubles& expected, const Expectation& terms) try {
  Plan plan{.precision = {terms.precision}, .graph = sketch.graph(describe, terms.precision)};
  plan.context = plan.graph.context_length;
  // A device with its own memory takes whole layers or nothing.
  for (uint32_t layer = 0; Node& node : plan.graph.nodes) {
    node.layer = layer++;
    if (device_.claims(node)) check_claim(node);
  }
  DeviceOrder order({device_, other_});
  plan.placement = place(plan.graph, order, plan.context);

  bool runs_any = false;
  for (size_t index = 0; index < plan.graph.nodes.size(); ++index) {
    const Placement& placement = plan.placement;
    if (placement.devices[placement.node_devices[index]].table != device_.table) continue;
    ops_.insert(plan.graph.nodes[index].op);
    runs_any = true;
  }
  if (!runs_any) return;
  Engine engine(std::move(plan), {.state_bytes = 64 << 20, .pool = &pool_});
  compare_with_oracle(engine, expected, terms);
} catch (const Error& error) {
  if (terms.label.empty()) throw;
  fail("{}: {}", terms.label, error.what());
}

}  // namespace tensai::conformance
