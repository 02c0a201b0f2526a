#include "host/core/graph/precision.hpp"

#include <gmock/gmock.h>

#include <set>

#include "tests/runtime/models.hpp"

namespace tensai::test {
namespace {

using testing::ElementsAre;

std::set<std::string> encodings_of(const char* op, const char* model, Precision precision) {
  const Checkpoint checkpoint = Checkpoint::open(fixture(model));
  const Plan plan = make_plan(checkpoint, built_plugins(), {.precision = precision});
  std::set<std::string> found;
  for (const Node& node : plan.graph.nodes) {
    if (node.op == op) found.insert(node.input("weight").encoding);
  }
  return found;
}

TEST(Precision, RoundsTheFloatsBesideMxfp4Experts) {
  EXPECT_THAT(encodings_of("linear", "gpt-oss-mxfp4", Precision::q8), testing::Contains("Q8_0"));
  EXPECT_THAT(encodings_of("expert_linear", "gpt-oss-mxfp4", Precision::q8), ElementsAre("MXFP4"));
}

TEST(Precision, F32LeavesNoBf16Matrix) {
  EXPECT_THAT(encodings_of("linear", "llama", Precision::native), ElementsAre("BF16"));
  EXPECT_THAT(encodings_of("linear", "llama", Precision::f32), ElementsAre("F32"));
}

}  // namespace
}  // namespace tensai::test
