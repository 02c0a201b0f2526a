#include "tests/runtime/sketch.hpp"

namespace tensai::test {

Plan Sketch::plan(const Describe& describe, const std::string& backend, Precision precision) {
  Plan plan{.precision = {precision}, .graph = graph(describe, precision)};
  plan.context = plan.graph.context_length;
  DeviceOrder order(built_plugins(), {&backend, 1});
  plan.placement = place(plan.graph, order, plan.context);
  return plan;
}

std::vector<float> Sketch::run(const Describe& describe, const std::string& backend, size_t rows,
                               Precision precision) {
  Engine engine(plan(describe, backend, precision), {.threads = 2, .state_bytes = 64 << 20});
  std::vector<Token> tokens(rows);
  std::iota(tokens.begin(), tokens.end(), 0);
  return all_logits(engine, tokens);
}

}  // namespace tensai::test
