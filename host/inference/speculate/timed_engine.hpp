#pragma once

#include <chrono>
#include <functional>

#include "host/core/engine/engine.hpp"
#include "host/inference/speculate/step_costs.hpp"

namespace tensai {

// Seconds since any fixed time.
using Clock = std::function<double()>;

inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// An engine, and what the steps made through this have cost.
struct TimedEngine {
  Engine* engine;
  Clock clock;
  StepCosts costs;

  Logits step(std::span<const Feed> feeds) {
    const double start = clock();
    const Logits logits = engine->step(feeds);
    costs.record(logits.rows(), clock() - start);
    return logits;
  }
};

}  // namespace tensai
