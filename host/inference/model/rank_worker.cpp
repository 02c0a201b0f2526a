#include "host/inference/model/rank_worker.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "host/core/engine/state_budget.hpp"
#include "host/core/platform/machine.hpp"
#include "host/inference/cluster/split.hpp"
#include "host/inference/model/describe.hpp"

namespace tensai {
namespace {

std::string machine_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

Log with_prefix(const std::string& prefix, const Log& log) {
  const auto wrap = [&](const Log::Sink& sink) {
    return [=](std::string_view message) { sink(text(prefix, message)); };
  };
  return {wrap(log.notice), wrap(log.detail)};
}

PlanOptions follow(const Assignment& assignment, NodeRange range, PlanOptions own) {
  own.precision = assignment.precision;
  own.requantize = assignment.requantize;
  own.context = assignment.requested_context;
  own.entry = assignment.entry;
  own.takes_media = assignment.takes_media;
  own.exposes_matmuls = assignment.exposes_matmuls;
  own.place.state_bytes = assignment.state_bytes;
  own.place.chunk_rows = assignment.chunk_rows;
  own.cache.least_bytes = assignment.least_cached_bytes;
  own.place.nodes = {range};
  return own;
}

// This rank's layers of one model.
class Stage {
 public:
  Stage(const Assignment& assignment, size_t rank, Registry& registry, const PlanOptions& own)
      : range_{assignment.cuts.at(rank - 1), assignment.cuts.at(rank)},
        checkpoint_(Checkpoint::open(assignment.path)),
        plan_(make_plan(checkpoint_, registry, follow(assignment, range_, own))) {
    if (fingerprint(plan_.graph) == assignment.fingerprint) return;
    fail("{} or its family's plugin differs from rank 0's: give every machine the same",
         assignment.path);
  }

  const Plan& plan() const { return plan_; }

  RankPlan report() const {
    const Placement& placement = plan_.placement;
    RankPlan report{placement.backends(), placement.batch_invariant(), {}, placement.states};
    for (const PlacedLayer& layer : placement.layers) {
      const std::string reason =
          fmt::format("on {}: {}", fmt::join(backends_of(layer, placement), "+"), layer.reason);
      report.layers.push_back({layer.layer, reason, layer.weight_bytes, layer.page_bytes});
    }
    return report;
  }

  RankBudget settle(size_t free_bytes) {
    return {settle_state_budget(plan_, 0, free_bytes), plan_.placement.states};
  }

  void load(std::vector<PageTableKind> tables, ThreadPool& pool) {
    states_.emplace(plan_.graph, plan_.placement, std::move(tables));
    weights_.emplace(plan_.graph, plan_.placement, pool);
    executable_.emplace(plan_.graph, plan_.placement, *weights_, *states_, range_);
  }

  void run(const RankStep& step, WireReader& arriving, WireWriter& leaving, ThreadPool& pool) {
    for (const PageCopy& copy : step.copies) states_->copy_page(copy.table, copy.from, copy.to);
    executable_->run(step.batch, pool, &arriving);
    weights_->files().check();
    executable_->write_leaving(leaving);
  }

 private:
  NodeRange range_;
  Checkpoint checkpoint_;
  Plan plan_;
  std::optional<States> states_;
  std::optional<PackedWeights> weights_;
  std::optional<Executable> executable_;
};

class RankWorker {
 public:
  RankWorker(Ring& ring, Registry& registry, const ModelOptions& options, const Log& log)
      : ring_(ring),
        registry_(registry),
        options_(options.plan),
        log_(log),
        pool_(options.engine.threads != 0 ? options.engine.threads : usable_cores()) {
    options_.cache.detail = log.detail;
  }

  // False after the last.
  bool obey(std::string_view message) {
    WireReader reader(message);
    const auto heading = reader.take<Heading>();
    if (heading.revision != Heading::kRevision) {
      fail("rank 0 is another version of this program: give every machine the same");
    }
    const auto pass_on = [&](const auto&... appended) {
      WireWriter longer;
      longer.raw(std::as_bytes(std::span(message)));
      longer(appended...);
      ring_.send(longer.bytes());
    };
    switch (heading.order) {
      case RankOrder::survey:
        pass_on(RankOffer{machine_name(), ring_.free_bytes()});
        break;
      case RankOrder::plan:
        pass_on(plan(heading.model, reader.take<Assignment>()));
        break;
      case RankOrder::budget:
        pass_on(stages_.at(heading.model).settle(ring_.free_bytes()));
        break;
      case RankOrder::load:
        if (!ring_.is_last()) ring_.send(message);
        stages_.at(heading.model).load(reader.take<std::vector<PageTableKind>>(), pool_);
        break;
      case RankOrder::step:
        step(heading, reader);
        break;
      case RankOrder::drop:
        stages_.erase(heading.model);
        [[fallthrough]];
      case RankOrder::wait:
      case RankOrder::quit:
        ring_.send(message);
    }
    return heading.order != RankOrder::quit;
  }

 private:
  RankPlan plan(uint32_t model, const Assignment& assignment) {
    const Stage& stage =
        stages_.try_emplace(model, assignment, ring_.rank(), registry_, options_).first->second;
    tell_of_unused_gpus(stage.plan().placement, options_.gpus, log_);
    return stage.report();
  }

  void step(const Heading& heading, WireReader& arriving) {
    const auto step = arriving.take<RankStep>();
    WireWriter leaving = ring_.is_last() ? WireWriter() : make_message(heading, step);
    stages_.at(heading.model).run(step, arriving, leaving, pool_);
    if (step.comes_back || !ring_.is_last()) ring_.send(leaving.bytes());
  }

  Ring& ring_;
  Registry& registry_;
  PlanOptions options_;
  Log log_;
  ThreadPool pool_;
  std::map<uint32_t, Stage> stages_;
};

}  // namespace

std::unique_ptr<Ring> join_ranks(const ModelOptions& options, const Log& log) {
  Registry registry(plugin_folders(options.plugin_folders), host_services());
  auto ring = std::make_unique<Ring>(registry);
  const std::string name = fmt::format("rank {} on {}", ring->rank(), machine_name());
  if (Ring::is_bound_to_one_core()) {
    log.notice(name + " is bound to one core: give mpirun --bind-to none to use the others");
  }
  if (ring->rank() == 0) return ring;
  try {
    RankWorker worker(*ring, registry, options, with_prefix(name + ": ", log));
    while (worker.obey(ring->receive())) {
    }
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
  ring->leave();
  return nullptr;
}

}  // namespace tensai
