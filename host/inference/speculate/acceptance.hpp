#pragma once

namespace tensai {

// How often one kind of draft has been right of late.
class Acceptance {
 public:
  // `prior` counts as a few observations, which never fade.
  double chance(double prior) const {
    return (right_ + kPriorWeight * prior) / (seen_ + kPriorWeight);
  }

  void record(bool right) {
    fade();
    right_ += right ? 1 : 0;
    seen_ += 1;
  }

  void fade() {
    right_ *= kKept;
    seen_ *= kKept;
  }

 private:
  static constexpr double kPriorWeight = 3;
  static constexpr double kKept = 0.98;

  double right_ = 0;
  double seen_ = 0;
};

}  // namespace tensai
