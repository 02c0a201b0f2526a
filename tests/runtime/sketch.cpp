#include "tests/runtime/sketch.hpp"

#include "host/graph/builder.hpp"

namespace tensai::test {
namespace {

const Sketch::Describe* current = nullptr;

void describe_current(Model& model) {
  model.declare({"logits", (*current)(model)});
  model.declare({"context_length", 4096});
}

template <class Number>
void put(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_text(std::string& out, std::string_view words) {
  put<uint64_t>(out, words.size());
  out += words;
}

}  // namespace

void Sketch::add_bytes(const std::string& name, const Shape& shape, std::string_view encoding,
                       std::string bytes) {
  bytes.resize(round_up(bytes.size(), 32));
  entries_.push_back({name, shape, encoding, std::move(bytes)});
}

void Sketch::add_floats(const std::string& name, const Shape& shape,
                        std::span<const float> values) {
  add_bytes(name, shape, "F32",
            {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

std::vector<float> Sketch::add_random(const std::string& name, const Shape& shape,
                                      float deviation) {
  std::vector<float> values(element_count(shape));
  std::normal_distribution<float> normal(0, deviation);
  for (float& value : values) value = normal(random);
  add_floats(name, shape, values);
  return values;
}

Value Sketch::weight(Model& model, const std::string& name) {
  return model.weight({name}, model.tensor_shape({name}));
}

Value Sketch::input(Model& model, const std::string& name, const Shape& shape) {
  const Value rows = embed(weight(model, name));
  return shape.empty() ? rows : reshape(rows, shape);
}

std::string Sketch::gguf() const {
  const std::map<std::string_view, uint32_t> type_ids = {
      {"F32", 0},    {"F16", 1},      {"Q4_0", 2},    {"Q5_0", 6},     {"Q8_0", 8},
      {"Q4_K", 12},  {"Q5_K", 13},    {"Q6_K", 14},   {"BF16", 30},    {"Q4_1", 3},
      {"Q5_1", 7},   {"Q2_K", 10},    {"Q3_K", 11},   {"IQ4_NL", 20},  {"IQ4_XS", 23},
      {"MXFP4", 39}, {"IQ2_XXS", 16}, {"IQ2_XS", 17}, {"IQ3_XXS", 18}, {"IQ1_S", 19},
      {"IQ3_S", 21}, {"IQ2_S", 22},   {"IQ1_M", 29},  {"TQ1_0", 34},   {"TQ2_0", 35},
      {"Q1_0", 41},  {"Q2_0", 42},    {"PQ2_0", 142}, {"PTQ1_0", 143}};
  constexpr uint32_t kText = 8;
  std::string out = "GGUF";
  put<uint32_t>(out, 3);
  put<uint64_t>(out, entries_.size());
  put<uint64_t>(out, 1);
  put_text(out, "general.architecture");
  put(out, kText);
  put_text(out, "sketch");
  std::string data;
  for (const Entry& entry : entries_) {
    put_text(out, entry.name);
    put(out, static_cast<uint32_t>(entry.shape.size()));
    for (size_t axis = entry.shape.size(); axis-- > 0;) put<uint64_t>(out, entry.shape[axis]);
    put(out, type_ids.at(entry.encoding));
    put<uint64_t>(out, data.size());
    data += entry.bytes;
  }
  out.resize(round_up(out.size(), 32));
  return out + data;
}

Graph Sketch::graph(const Describe& describe, Width width) {
  if (!checkpoint_) {
    write_file(folder_ / "sketch.gguf", gguf());
    checkpoint_ = Checkpoint::open(folder_ / "sketch.gguf");
  }
  current = &describe;
  detail::host_service<tensai_builder_interface> = &builder_service();
  return build_graph(detail::FamilyKind<describe_current>::kInterface, *checkpoint_, {width});
}

Plan Sketch::plan(const Describe& describe, const std::string& backend, Width width) {
  Plan plan{.width = {width}, .graph = graph(describe, width)};
  plan.context = plan.graph.context_length;
  DeviceOrder order(built_plugins(), {&backend, 1});
  plan.placement = place(plan.graph, order, plan.context);
  return plan;
}

std::vector<float> Sketch::run(const Describe& describe, const std::string& backend, size_t rows,
                               Width width) {
  Engine engine(plan(describe, backend, width), {.threads = 2, .state_bytes = 64 << 20});
  std::vector<Token> tokens(rows);
  std::iota(tokens.begin(), tokens.end(), 0);
  return all_logits(engine, tokens);
}

}  // namespace tensai::test
