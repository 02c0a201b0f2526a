#include "experts.hpp"

#include "math.hpp"

namespace tensai::cpu {
namespace {

float sum_of_exponentials(const float* logits, size_t count, float largest) {
  F32 sum{};
  for_each_vector(count, [&](size_t i, size_t lanes) {
    sum +=
        lane_numbers() < static_cast<int>(lanes) ? exp(load(logits + i, lanes) - largest) : F32{};
  });
  return sum_of(sum);
}

}  // namespace

RowFunction route(const Node& node, RowContext context) {
  return [count = node.result.width(), renormalize = node.number("renormalize", false),
          x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const float* logits = x(batch, row);
    float* experts = out(batch, row);
    float* best = experts + count;
    // An insertion sort of the best so far, which yields distinct experts even among NaNs.
    for (size_t expert = 0; expert < x.size; ++expert) {
      size_t rank = std::min(expert, count);
      for (; rank > 0 && logits[expert] > best[rank - 1]; --rank) {
        if (rank == count) continue;
        best[rank] = best[rank - 1];
        experts[rank] = experts[rank - 1];
      }
      if (rank == count) continue;
      best[rank] = logits[expert];
      experts[rank] = static_cast<float>(expert);
    }
    const float largest = best[0];
    const float total = renormalize ? sum_of_exponentials(best, count, largest)
                                    : sum_of_exponentials(logits, x.size, largest);
    for_each_vector(count, [&](size_t i, auto lanes) {
      store(exp(load(best + i, lanes) - largest) / total, best + i, lanes);
    });
  };
}

RowFunction expert_sum(const Node& node, RowContext context) {
  return [x = context.step.uses(node.input("x")), routes = context.step.uses(node.input("routes")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const size_t count = routes.size / 2;
    const float* weights = routes(batch, row) + count;
    const float* results = x(batch, row);
    for_each_vector(out.size, [&](size_t i, auto lanes) {
      F32 sum{};
      for (size_t rank = 0; rank < count; ++rank) {
        sum = fma(load(results + rank * out.size + i, lanes), splat(weights[rank]), sum);
      }
      store(sum, out(batch, row) + i, lanes);
    });
  };
}

GroupingStep::GroupingStep(const Operand& routes, size_t experts, Program& program)
    : kind_(routes.kind),
      experts_(experts),
      routes_(uses(routes)),
      buffer_(program.add_buffer([this](const Batch& batch) {
        return most_groups(batch) * sizeof(RowGroup) + 3 * choices(batch) * sizeof(uint32_t);
      })) {
  uses(buffer_);
}

GroupingStep::Groups GroupingStep::groups(const Batch& batch) const {
  auto* list = static_cast<RowGroup*>(batch.buffers[buffer_]);
  auto* members = reinterpret_cast<uint32_t*>(list + most_groups(batch));
  return {list, members, members + choices(batch), members + 2 * choices(batch)};
}

void GroupingStep::run(const Batch& batch, size_t /*task*/, std::byte* scratch) {
  const Groups out = groups(batch);
  const auto expert_of = [&](size_t choice) {
    const auto expert =
        static_cast<size_t>(routes_(batch, choice / choices_per_row())[choice % choices_per_row()]);
    if (expert >= experts_) throw Error(text("a route names expert ", expert, " of ", experts_));
    return expert;
  };
  // First each expert's count of rows, then its group.
  auto* by_expert = reinterpret_cast<uint32_t*>(scratch);
  std::fill_n(by_expert, experts_, 0);
  for (size_t choice = 0; choice < choices(batch); ++choice)
    out.place_of[choice] = by_expert[expert_of(choice)]++;

  std::fill_n(out.list, most_groups(batch), RowGroup{});
  for (uint32_t expert = 0, group = 0, first = 0; expert < experts_; ++expert) {
    if (by_expert[expert] == 0) continue;
    out.list[group] = {expert, first, by_expert[expert]};
    first += by_expert[expert];
    by_expert[expert] = group++;
  }
  for (uint32_t choice = 0; choice < choices(batch); ++choice) {
    out.group_of[choice] = by_expert[expert_of(choice)];
    out.members[out.list[out.group_of[choice]].first + out.place_of[choice]] = choice;
  }
}

}  // namespace tensai::cpu
