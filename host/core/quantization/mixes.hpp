// The names of a whole file's types, such as Q4_K_M.
#pragma once

#include <cstdint>
#include <string_view>

namespace tensai {

struct Mix {
  std::string_view name;
  std::string_view usual;  // encoding
  uint32_t file_type;      // for `general.file_type`
};

inline constexpr Mix kMixes[] = {
    {"F32", "F32", 0},        {"F16", "F16", 1},      {"BF16", "BF16", 32},
    {"Q8_0", "Q8_0", 7},      {"Q4_0", "Q4_0", 2},    {"Q4_1", "Q4_1", 3},
    {"Q5_0", "Q5_0", 8},      {"Q5_1", "Q5_1", 9},    {"Q2_K", "Q2_K", 10},
    {"Q3_K_S", "Q3_K", 11},   {"Q3_K_M", "Q3_K", 12}, {"Q3_K_L", "Q3_K", 13},
    {"Q4_K_S", "Q4_K", 14},   {"Q4_K_M", "Q4_K", 15}, {"Q5_K_S", "Q5_K", 16},
    {"Q5_K_M", "Q5_K", 17},   {"Q6_K", "Q6_K", 18},   {"IQ4_NL", "IQ4_NL", 25},
    {"IQ4_XS", "IQ4_XS", 30}, {"TQ1_0", "TQ1_0", 36}, {"TQ2_0", "TQ2_0", 37}};

}  // namespace tensai
