// tests/sdk runs a family's own kernel, from a plugin.
#include "tensai/own_op.hpp"

#include <gmock/gmock.h>

#include "tests/ops/oracle.hpp"
#include "tests/runtime/sketch.hpp"
#include "tests/support/errors.hpp"

namespace tensai::test {
namespace {

using testing::HasSubstr;

class OwnOps : public testing::Test {
 protected:
  std::vector<float> run() {
    const auto describe = [&](Model& model) {
      return square(model, {{"x", Sketch::input(model, "x")}});
    };
    return sketch.run(describe, "cpu-generic", 3);
  }

  Sketch sketch;
  oracle::Doubles x = oracle::exact(sketch.add_random("x", {3, 8}));
  OwnOp square{.name = "mine.square",
               .shape = [](const Node& call) { return call.input("x").shape; },
               .decomposition = [](const OpCall& call) { return call["x"] * call["x"]; }};
};

TEST_F(OwnOps, ADecompositionRunsOnAnyBackend) {
  EXPECT_TRUE(oracle::close(run(), oracle::map(x, [](double v, size_t) { return v * v; }), 1e-6));
}

TEST_F(OwnOps, ADecompositionMustMeetTheShapeRule) {
  square.shape = [](const Node&) { return Shape{4}; };
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("gives [8], and the shape rule [4]"));
}

TEST_F(OwnOps, ANameCannotBeOneOfTheHosts) {
  square.name = "norm";
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("needs a dot in its name"));
}

}  // namespace
}  // namespace tensai::test
