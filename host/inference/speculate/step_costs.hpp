#pragma once

#include <cstddef>
#include <deque>
#include <vector>

namespace tensai {

// The most rows in a step that has drafts.
inline constexpr size_t kMostRows = 32;

// What an engine's recent steps took, by their number of rows. Old timings are dropped, so that the
// estimates follow the length of the context and the load on the machine.
class StepCosts {
 public:
  void record(size_t rows, double seconds);

  // Seconds for `rows`, one more, and so on to `kMostRows`. Empty until `rows` itself is measured.
  std::vector<double> from(size_t rows) const;

 private:
  struct Timing {
    size_t rows;
    double seconds;
  };

  std::deque<Timing> recent_;
  std::vector<double> medians_ = std::vector<double>(kMostRows + 1);  // 0: not measured

  void update_median(size_t rows);
};

}  // namespace tensai
