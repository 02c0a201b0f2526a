#pragma once

#include <cstddef>

namespace tensai {

// Counts the work of reading schemas, which references and combinations can make far more than
// their size. A step is about a comparison of a few keys.
class Effort {
 public:
  // Fails past the limit.
  void spend(size_t steps);

 private:
  size_t steps_ = 0;
};

}  // namespace tensai
