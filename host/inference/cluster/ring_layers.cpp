#include "host/inference/cluster/ring_layers.hpp"

#include <utility>

#include "host/core/scheduler/device_memory.hpp"
#include "host/inference/cluster/split.hpp"
#include "tensai/status.hpp"

namespace tensai {
namespace {

std::atomic<uint32_t> models_opened = 0;

void add_nodes(NodeRange range, size_t device, const Graph& graph, Placement& placement) {
  for (size_t index = range.begin; index < range.end; ++index) {
    placement.node_devices[index] = device;
    for (const Operand* input : graph.nodes[index].inputs()) {
      if (input->kind == Kind::weight)
        placement.weights.push_back({input->id, device, {.name = ""}, 0});
    }
  }
}

}  // namespace

RingLayers::RingLayers(Ring& ring) : ring_(ring), model_(++models_opened), peers_(ring.size() - 1) {
  gather(make_message({RankOrder::survey}),
         [](Peer& peer, WireReader& reply) { reply(peer.offer); });
}

RingLayers::~RingLayers() {
  guarded([&] { ring_.ask(make_message({RankOrder::drop, model_})); });
}

void RingLayers::gather(const WireWriter& message,
                        const std::function<void(Peer&, WireReader&)>& read) {
  const std::string answer = ring_.ask(message);
  WireReader appended(std::string_view(answer).substr(message.bytes().size()));
  for (Peer& peer : peers_) read(peer, appended);
}

size_t RingLayers::total_free_bytes() const {
  size_t bytes = own_free_bytes();
  for (const Peer& peer : peers_) bytes += peer.offer.free_bytes;
  return bytes;
}

void RingLayers::assign(const Plan& plan, const PlanOptions& options) {
  std::vector<size_t> free{own_free_bytes()};
  for (const Peer& peer : peers_) free.push_back(peer.offer.free_bytes);
  cuts_ = split_layers(plan.graph, free);
  chunk_rows_ = options.place.chunk_rows;
  const Assignment assignment{.path = std::filesystem::absolute(plan.graph.checkpoint->path()),
                              .precision = plan.precision.chosen,
                              .requantize = options.requantize,
                              .requested_context = options.context,
                              .entry = options.entry,
                              .takes_media = options.takes_media,
                              .exposes_matmuls = options.exposes_matmuls,
                              .state_bytes = options.place.state_bytes,
                              .chunk_rows = chunk_rows_,
                              .least_cached_bytes = options.cache.least_bytes,
                              .fingerprint = fingerprint(plan.graph),
                              .cuts = cuts_};
  gather(make_message({RankOrder::plan, model_}, assignment),
         [](Peer& peer, WireReader& reply) { reply(peer.plan); });
}

void RingLayers::complete(Placement& placement, const Graph& graph, size_t context) {
  const Demand demand{context, chunk_rows_};
  for (size_t rank = 1; rank <= peers_.size(); ++rank) {
    Peer& peer = peers_[rank - 1];
    peer.name = text("rank ", rank, " on ", peer.offer.machine);
    if (peer.plan.layers.empty()) {
      placement.unused.push_back(
          {peer.name, "has a share that is smaller than any layer it could take"});
      continue;
    }
    peer.table = {sizeof peer.table, peer.plan.batch_invariant, peer.name.c_str(),
                  std::max<size_t>(peer.offer.free_bytes, 1)};
    peer.device = placement.devices.size();
    placement.devices.push_back(
        {.backend = Ring::kPlugin, .table = &peer.table, .number = rank, .is_remote = true});
    add_nodes({cuts_[rank - 1], cuts_[rank]}, peer.device, graph, placement);
    DeviceShare& share = placement.shares.emplace_back(DeviceShare{peer.device});
    for (const RankLayer& layer : peer.plan.layers) {
      placement.layers.push_back(
          {layer.layer, {peer.device}, layer.reason, layer.weight_bytes, layer.page_bytes});
      share.weight_bytes += layer.weight_bytes;
    }
    for (const PlacedState& state : peer.plan.states) {
      placement.states.push_back({state.node, peer.device, state.page_bytes, state.most_pages});
      share.state_bytes += demand.pages(graph.nodes[state.node]) * state.page_bytes;
    }
  }
  std::ranges::sort(placement.layers, {}, &PlacedLayer::layer);
}

std::map<size_t, size_t> RingLayers::settle_budgets(Placement& placement) {
  std::map<size_t, size_t> budgets;
  gather(make_message({RankOrder::budget, model_}), [&](const Peer& peer, WireReader& reply) {
    const auto budget = reply.take<RankBudget>();
    for (const PlacedState& state : budget.states) {
      std::ranges::find(placement.states, state.node, &PlacedState::node)->most_pages =
          state.most_pages;
      budgets[peer.device] = budget.state_bytes;
    }
  });
  return budgets;
}

void RingLayers::start_loading(const std::vector<PageTableKind>& tables) {
  ring_.tell(make_message({RankOrder::load, model_}, tables));
}

void RingLayers::finish_loading() { ring_.ask(make_message({RankOrder::wait})); }

void RingLayers::step(const BatchArrays& batch, bool wanted, const Executable& front,
                      Executable& back, ThreadPool& pool) {
  WireWriter message = make_message({RankOrder::step, model_}, RankStep{copies_, batch, wanted});
  front.write_leaving(message);
  if (!wanted) {
    ring_.tell(message);
    copies_.clear();
    return;
  }
  const std::string answer = ring_.ask(message);
  copies_.clear();
  WireReader arriving(answer);
  back.run(batch, pool, &arriving);
}

}  // namespace tensai
