#include <gmock/gmock.h>

#include "host/inference/cluster/split.hpp"
#include "tensai/backend.hpp"
#include "tests/runtime/sketch.hpp"
#include "tests/support/errors.hpp"

namespace tensai::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Claims every op but one, and runs nothing.
class Pretender final : public Device {
 public:
  Pretender(std::string name, std::string declined, size_t memory_bytes = 0)
      : name_(std::move(name)),
        declined_(std::move(declined)),
        memory_bytes_(memory_bytes),
        table_(detail::device_table(*this)) {}

  DeviceInfo info() const override { return {name_.c_str(), true, memory_bytes_}; }
  bool claims(const Node& node) const override { return node.op != declined_; }
  size_t page_bytes(const Node& /*node*/) const override { return 100; }
  void compile(std::span<const Node> /*nodes*/, Program& /*program*/) override {}
  DeviceHandle handle() const { return {name_, &table_}; }

 private:
  std::string name_;
  std::string declined_;
  size_t memory_bytes_;
  tensai_device table_;
};

// Room for one layer's weights and state, and for 64 rows of its activations.
constexpr size_t kOneLayer = 1300 + 3 * 64 * 16 * sizeof(float);

class Placing : public testing::Test {
 protected:
  Placing() {
    sketch.add_random("x", {4, 16});
    for (int layer = 0; layer < 3; ++layer) sketch.add_random(text("w", layer), {16, 16});
  }

  // Three layers of 1024 bytes of weights. The last reads the first one's state.
  Placement place_on(std::deque<DeviceHandle> devices) {
    graph = sketch.graph([](Model& model) {
      Value x = Sketch::input(model, "x");
      Value state;
      for (int layer = 0; layer < 3; ++layer) {
        model.begin_layer(layer);
        const Value heads = reshape(linear(x, Sketch::weight(model, text("w", layer))), {1, 16});
        if (layer < 2) {
          const Value own = remember(heads, heads);
          if (layer == 0) state = own;
          x = attend(heads, own);
        } else {
          x = attend(heads, state);
        }
      }
      return x;
    });
    DeviceOrder order(std::move(devices));
    return place(graph, order, 64);
  }

  std::vector<std::string> backends_of(const Placement& placement, std::string_view op) const {
    std::vector<std::string> names;
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      if (graph.nodes[index].op == op)
        names.push_back(placement.devices[placement.node_devices[index]].backend);
    }
    return names;
  }

  Sketch sketch;
  Graph graph;
  Pretender cpu{"cpu", ""};
};

TEST_F(Placing, EachNodeGoesToTheFirstThatClaimsItAndStateStaysTogether) {
  const Pretender tuned("tuned", "attention");
  const Placement placement = place_on({tuned.handle(), cpu.handle()});
  EXPECT_THAT(backends_of(placement, "linear"), ElementsAre("tuned", "tuned", "tuned"));
  EXPECT_THAT(backends_of(placement, "kv_write"), ElementsAre("cpu", "cpu"));
  EXPECT_EQ(placement.layers[0].reason, "tuned declines attention");
}

TEST_F(Placing, ADeviceWithItsOwnMemoryTakesWholeLayersWhileTheyFit) {
  const Pretender gpu("gpu", "", kOneLayer);
  const Placement placement = place_on({gpu.handle(), cpu.handle()});
  EXPECT_THAT(backends_of(placement, "embed"), ElementsAre("cpu"));
  EXPECT_THAT(backends_of(placement, "linear"), ElementsAre("gpu", "cpu", "cpu"));
  EXPECT_THAT(backends_of(placement, "attention"), ElementsAre("gpu", "cpu", "gpu"));
  EXPECT_EQ(placement.layers[1].reason, "gpu is full");
}

TEST_F(Placing, ASecondModelGetsOnlyTheMemoryThatTheFirstLeaves) {
  const Pretender gpu("gpu", "", kOneLayer);
  Placement first = place_on({gpu.handle(), cpu.handle()});
  EXPECT_EQ(first.backends(), "gpu+cpu");
  EXPECT_EQ(place_on({gpu.handle(), cpu.handle()}).backends(), "cpu");
  first = {};
  EXPECT_EQ(place_on({gpu.handle(), cpu.handle()}).backends(), "gpu+cpu");
}

TEST_F(Placing, ANodeThatNobodyClaimsIsNamed) {
  const Pretender partial("partial", "linear");
  EXPECT_THAT(error_of([&] { place_on({partial.handle()}); }),
              HasSubstr("no backend runs linear in layer 0"));
}

// Eight equal layers and an equal head. Returns the first layer after each rank's run.
std::vector<uint32_t> split_at(const std::vector<size_t>& free, bool shares_state = false) {
  Sketch sketch;
  sketch.add_random("x", {4, 16});
  for (int layer = 0; layer <= 8; ++layer) sketch.add_random(text("w", layer), {16, 16});
  const Graph graph = sketch.graph([&](Model& model) {
    Value x = Sketch::input(model, "x");
    Value state;
    for (int layer = 0; layer < 8; ++layer) {
      model.begin_layer(layer);
      const Value heads = reshape(linear(x, Sketch::weight(model, text("w", layer))), {1, 16});
      if (!shares_state || layer < 3 || layer > 5) state = remember(heads, heads);
      x = attend(heads, state);
    }
    model.begin_layer(8);
    return linear(x, Sketch::weight(model, "w8"));
  });
  std::vector<uint32_t> layers;
  for (const size_t cut : split_layers(graph, free)) layers.push_back(graph.nodes.at(cut).layer);
  return layers;
}

TEST(Split, FollowsTheFreeMemoryAndCountsTheHeadForRankZero) {
  EXPECT_THAT(split_at({10, 10, 10}), ElementsAre(2, 5, 8));
  EXPECT_THAT(split_at({20, 60, 10}), ElementsAre(1, 7, 8));
  EXPECT_THAT(split_at({1, 1000}), ElementsAre(0, 8));
  EXPECT_THAT(split_at({600, 1, 300}), ElementsAre(5, 5, 8));
}

TEST(Split, KeepsAStateWithItsReaders) {
  EXPECT_THAT(split_at({10, 10, 10}, true), ElementsAre(2, 6, 8));
}

// Computes nothing, and notes each batch's `top`.
class TopWatcher final : public Device {
 public:
  DeviceInfo info() const override { return {"watcher"}; }
  bool claims(const Node& /*node*/) const override { return true; }
  void compile(std::span<const Node> /*nodes*/, Program& program) override {
    program.add_step<Note>(top);
  }

  uint32_t top = 0;

 private:
  struct Note final : Step {
    explicit Note(uint32_t& top) : top(top) {}
    Work prepare(const Batch& batch) override {
      top = batch.top;
      return {};
    }
    void run(const Batch& /*batch*/, size_t /*task*/, std::byte* /*scratch*/) override {}

    uint32_t& top;
  };
};

TEST(Top, IsTheLargestThatAnyFeedWithOutputsNeeds) {
  Sketch sketch;
  sketch.add_random("x", {4, 16});
  Plan plan{.context = 64,
            .graph = sketch.graph([](Model& model) { return Sketch::input(model, "x"); })};
  TopWatcher watcher;
  const tensai_device table = detail::device_table(watcher);
  detail::host_service<tensai_compiler_interface> = &compiler_service();
  DeviceOrder order(std::deque{DeviceHandle{"watcher", &table}});
  plan.placement = place(plan.graph, order, plan.context);
  Engine engine(std::move(plan), {.threads = 1});
  Sequence first = engine.start();
  Sequence second = engine.start();
  const std::vector<Token> token{1};
  const auto top_beside = [&](size_t outputs, size_t top) {
    engine.step(
        std::vector<Feed>{{.sequence = &first, .tokens = token, .top = 2},
                          {.sequence = &second, .tokens = token, .outputs = outputs, .top = top}});
    return watcher.top;
  };
  EXPECT_EQ(top_beside(1, 5), 5);
  EXPECT_EQ(top_beside(1, 0), 0);
  EXPECT_EQ(top_beside(0, 0), 2);
  EXPECT_EQ(top_beside(1, 99), 0);
}

TEST(Backends, DeclineAnArgumentThatTheyDoNotKnow) {
  const Checkpoint checkpoint = Checkpoint::open(fixture("qwen3"));
  const Plan plan = make_plan(checkpoint, built_plugins(), {.precision = Precision::native});
  DeviceOrder order(built_plugins(), {});
  for (size_t index = 0; const DeviceHandle* device = order.at(index); ++index) {
    for (Node node : plan.graph.nodes) {
      node.arguments.push_back({"from_the_future", Numbers{1}});
      EXPECT_FALSE(device->claims(node)) << device->backend << " " << node.op;
    }
  }
}

TEST(Graph, OnlyWantedRowsGoPastTheLastStateWrite) {
  const Checkpoint checkpoint = Checkpoint::open(fixture("qwen3"));
  std::vector<Kind> kinds;
  for (const Node& node : make_plan(checkpoint, built_plugins(), {}).graph.nodes) {
    if (node.op == "linear") kinds.push_back(node.result.kind);
  }
  // All of the last layer but its keys and values, and the logits.
  EXPECT_EQ(std::ranges::count(kinds, Kind::outputs), 6);
  EXPECT_EQ(std::ranges::count(kinds, Kind::tokens), 9);
}

TEST(Graph, ShapesAreChecked) {
  Sketch sketch;
  sketch.add_random("x", {4, 16});
  sketch.add_random("w", {8, 12});
  const auto refusal = [&](const Sketch::Describe& describe) {
    return error_of([&] { sketch.graph(describe); });
  };
  EXPECT_THAT(refusal([](Model& model) {
                return linear(Sketch::input(model, "x"), Sketch::weight(model, "w"));
              }),
              HasSubstr("linear: x must be [12], not [16]"));
  EXPECT_THAT(refusal([](Model& model) { return slice(Sketch::input(model, "x"), 10, 7); }),
              HasSubstr("no column 16"));
  EXPECT_THAT(refusal([](Model& model) { return model.add("teleport", {}); }),
              HasSubstr("no op 'teleport'"));
  EXPECT_THAT(refusal([](Model& model) { return Sketch::input(model, "x"); }),
              HasSubstr("the tensor w belongs to a variant"));
}

TEST(Precision, FollowsTheFileAndTheFreeMemory) {
  const Checkpoint floats = Checkpoint::open(fixture("wide"));
  const size_t int8_bytes = file_size(std::filesystem::path(fixture("wide/Q8_0.gguf")));
  EXPECT_EQ(choose_precision(floats, Precision::automatic, 2 * int8_bytes).chosen, Precision::q8);
  const PrecisionChoice tight = choose_precision(floats, Precision::automatic, int8_bytes);
  EXPECT_EQ(tight.chosen, Precision::q4);
  EXPECT_TRUE(tight.forced_by_memory);
  EXPECT_EQ(choose_precision(Checkpoint::open(fixture("wide/Q8_0.gguf")), Precision::q4, 0).chosen,
            Precision::native);
}

TEST(Packing, KeepsAFilesSize) {
  for (const char* file : {"Q8_0", "Q4_0", "Q5_0", "Q4_K_M", "Q5_K_M", "Q6_K", "model"}) {
    const Checkpoint checkpoint = Checkpoint::open(fixture(text("wide/", file, ".gguf")));
    const Plan plan = make_plan(checkpoint, built_plugins(), {.precision = Precision::native});
    for (const PlacedWeight& placed : plan.placement.weights) {
      const Weight& weight = plan.graph.weights.at(placed.id);
      if (placed.layout.group_rows == 0) continue;
      EXPECT_EQ(placed.layout.group_bytes, placed.layout.group_rows * weight.row_bytes())
          << weight.name;
    }
  }
}

}  // namespace
}  // namespace tensai::test
