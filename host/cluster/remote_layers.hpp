#pragma once

#include <deque>

#include "host/cluster/ring.hpp"
#include "host/scheduler/executable.hpp"

namespace tensai {

// The layers of one model that other ranks hold, as rank 0 sees them. The calls come in this order.
class RemoteLayers {
 public:
  // Asks the ranks for their free memory.
  explicit RemoteLayers(Ring& ring);
  RemoteLayers(const RemoteLayers&) = delete;
  RemoteLayers& operator=(const RemoteLayers&) = delete;
  ~RemoteLayers();

  // Of all ranks, and of this one.
  size_t total_free_bytes() const;
  size_t own_free_bytes() const { return ring_.free_bytes(); }

  // Splits the layers, and has each rank plan its own. Fills in the cuts and the fingerprint.
  void assign(const Graph& graph, Assignment assignment);
  // What stays on rank 0: the nodes before the other ranks', and those after them.
  NodeRange front() const { return {0, cuts_.front()}; }
  NodeRange back() const { return {cuts_.back()}; }
  // Adds the ranks as devices to the placement of those two.
  void complete(Placement& placement, const Graph& graph, size_t context);

  // By device: the bytes that each rank has for state. Limits their states' pages.
  std::map<size_t, size_t> settle_budgets(Placement& placement);
  void start_loading(const std::vector<PageTableKind>& tables);
  void finish_loading();

  // For the next step to make first.
  std::vector<PageCopy>& copies() { return copies_; }
  // Takes what `front` has computed through the other ranks, and runs `back` on the result. If none
  // is wanted it returns at once, so that the next step's front overlaps the rest of this one.
  void step(const BatchArrays& batch, bool wanted, const Executable& front, Executable& back,
            ThreadPool& pool);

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
