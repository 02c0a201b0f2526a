#pragma once

#include <cstdint>

namespace tensai {

using Token = int32_t;

}  // namespace tensai
