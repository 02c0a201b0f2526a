#pragma once

#include <string_view>

namespace tensai {

// Whether both the CPU and the operating system support a feature, spelled as the compiler's -m
// option. False for an unknown name.
bool cpu_supports(std::string_view feature);

}  // namespace tensai
