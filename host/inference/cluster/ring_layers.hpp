#pragma once

#include <deque>

#include "host/core/engine/remote_layers.hpp"
#include "host/inference/cluster/ring.hpp"

namespace tensai {

// The layers that the other ranks of a ring hold.
class RingLayers final : public RemoteLayers {
 public:
  // Asks the ranks for their free memory.
  explicit RingLayers(Ring& ring);
  RingLayers(const RingLayers&) = delete;
  RingLayers& operator=(const RingLayers&) = delete;
  ~RingLayers() override;

  size_t total_free_bytes() const override;
  size_t own_free_bytes() const override { return ring_.free_bytes(); }
  void assign(const Plan& plan, const PlanOptions& options) override;
  NodeRange front() const override { return {0, cuts_.front()}; }
  NodeRange back() const override { return {cuts_.back()}; }
  void complete(Placement& placement, const Graph& graph, size_t context) override;
  std::map<size_t, size_t> settle_budgets(Placement& placement) override;
  void start_loading(const std::vector<PageTableKind>& tables) override;
  void finish_loading() override;
  std::vector<PageCopy>& copies() override { return copies_; }
  void step(const BatchArrays& batch, bool wanted, const Executable& front, Executable& back,
            ThreadPool& pool) override;

 private:
  struct Peer {
    RankOffer offer;
    RankPlan plan;
    std::string name;
    tensai_device table;
    size_t device;  // in the placement
  };

  // Reads what each rank appends to the message.
  void gather(const WireWriter& message, const std::function<void(Peer&, WireReader&)>& read);

  Ring& ring_;
  uint32_t model_;
  std::deque<Peer> peers_;  // from rank 1 on
  std::vector<size_t> cuts_;
  size_t chunk_rows_ = 0;
  std::vector<PageCopy> copies_;
};

}  // namespace tensai
