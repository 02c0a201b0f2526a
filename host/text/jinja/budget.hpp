#pragma once

#include <cstddef>

namespace tensai::jinja {

// What one rendering may use.
struct Budget {
  size_t steps = 100'000'000;
  size_t mebibytes = 1024;  // allocated, whether freed or not
};

}  // namespace tensai::jinja
