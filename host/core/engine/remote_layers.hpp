#pragma once

#include <map>

#include "host/core/engine/plan.hpp"
#include "host/core/scheduler/executable.hpp"

namespace tensai {

// The middle layers of a model, which other processes (ranks) hold, as rank 0 sees them. The calls
// come in this order.
class RemoteLayers {
 public:
  virtual ~RemoteLayers() = default;

  // The free memory of all ranks, and of this one.
  virtual size_t total_free_bytes() const = 0;
  virtual size_t own_free_bytes() const = 0;

  // Splits the plan's layers, and has each rank plan its own.
  virtual void assign(const Plan& plan, const PlanOptions& options) = 0;
  // What stays on rank 0: the nodes before the other ranks', and those after them.
  virtual NodeRange front() const = 0;
  virtual NodeRange back() const = 0;
  // Adds the ranks as devices to the placement of those two.
  virtual void complete(Placement& placement, const Graph& graph, size_t context) = 0;

  // By device: the bytes that each rank has for state. Limits their states' pages.
  virtual std::map<size_t, size_t> settle_budgets(Placement& placement) = 0;
  virtual void start_loading(const std::vector<PageTableKind>& tables) = 0;
  virtual void finish_loading() = 0;

  // For the next step to make first.
  virtual std::vector<PageCopy>& copies() = 0;
  // Takes what `front` has computed through the other ranks, and runs `back` on the result. If none
  // is wanted it returns at once, so that the next step's front overlaps the rest of this one.
  virtual void step(const BatchArrays& batch, bool wanted, const Executable& front,
                    Executable& back, ThreadPool& pool) = 0;
};

}  // namespace tensai
