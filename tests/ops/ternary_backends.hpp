#pragma once

#include <string>
#include <vector>

namespace tensai::test {

inline const std::vector<std::string> kTernaryBackends = {"cpu-ternary", "cpu-ternary-avx-vnni",
                                                          "cpu-ternary-avx512"};

}  // namespace tensai::test
