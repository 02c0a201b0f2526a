// Every op, on made-up inputs, against the oracle.
#pragma once

#include "host/workbench/conformance/trial.hpp"

namespace tensai::conformance {

using oracle::Doubles;
using oracle::exact;

struct Case {
  std::string_view name;
  void (*run)(Trial& trial);
};

std::vector<Case> row_cases();
std::vector<Case> matmul_cases();
std::vector<Case> sequence_cases();

inline std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const auto group : {row_cases, matmul_cases, sequence_cases}) {
    std::ranges::copy(group(), std::back_inserter(cases));
  }
  return cases;
}

}  // namespace tensai::conformance
