#pragma once

#include "host/workbench/conformance/sketch.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

// A made-up model, on the plugins of this build.
class Sketch : public conformance::Sketch {
 public:
  Plan plan(const Describe& describe, const std::string& backend,
            Precision precision = Precision::native);
  // The result for the tokens 0 to rows - 1.
  std::vector<float> run(const Describe& describe, const std::string& backend, size_t rows,
                         Precision precision = Precision::native);
};

}  // namespace tensai::test
