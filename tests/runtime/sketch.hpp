#pragma once

#include "host/conformance/sketch.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

// A made-up model, on the plugins of this build.
class Sketch : public conformance::Sketch {
 public:
  Plan plan(const Describe& describe, const std::string& backend, Width width = Width::native);
  // The result for the tokens 0 to rows - 1.
  std::vector<float> run(const Describe& describe, const std::string& backend, size_t rows,
                         Width width = Width::native);
};

}  // namespace tensai::test
