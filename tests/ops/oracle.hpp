#pragma once

#include <gtest/gtest.h>

#include "host/workbench/conformance/oracle.hpp"

namespace tensai::oracle {

// The largest error is at most that share of the expected values' root mean square.
inline testing::AssertionResult close(std::span<const float> found, const Doubles& expected,
                                      double share) {
  const auto fault = mismatch(found, expected, share);
  return fault ? testing::AssertionFailure() << *fault : testing::AssertionSuccess();
}

}  // namespace tensai::oracle
