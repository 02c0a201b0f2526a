#include "host/core/engine/engine.hpp"

#include "host/core/engine/remote_layers.hpp"
#include "host/core/engine/state_budget.hpp"
#include "host/core/platform/machine.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

uint32_t common_top(std::span<const Feed> feeds, size_t width) {
  size_t top = 0;
  for (const Feed& feed : feeds) {
    if (feed.outputs != 0) top = std::max(top, feed.top == 0 ? width : feed.top);
  }
  return top < width ? static_cast<uint32_t>(top) : 0;
}

void gather_inputs(const Feed& feed, const Graph& graph, BatchArrays& batch) {
  for (const InputRows& rows : feed.inputs) {
    const auto found = graph.inputs.find(rows.name);
    if (found == graph.inputs.end()) fail("the model has no input '{}'", rows.name);
    const Operand& input = found->second;
    if (rows.width != input.size()) {
      fail("the model's input '{}' has rows of {} values, not {}", rows.name, input.size(),
           rows.width);
    }
    if (rows.first * rows.width + rows.values.size() > feed.tokens.size() * rows.width)
      fail("the input '{}' has more rows than there are tokens", rows.name);
    batch.inputs.push_back(
        {input.id, (batch.tokens.size() + rows.first) * rows.width, rows.values});
  }
}

void switch_on_adapters(const Feed& feed, const Graph& graph, BatchArrays& batch) {
  static constexpr float kOn = 1;
  const size_t chosen = feed.sequence->adapter();
  for (size_t index = 0; index < graph.adapters.size(); ++index) {
    if (chosen != kAllAdapters && chosen != index + 1) continue;
    for (size_t row = 0; row < feed.tokens.size(); ++row)
      batch.inputs.push_back(
          {graph.adapters[index].is_used.id, batch.tokens.size() + row, {&kOn, 1}});
  }
}

BatchArrays gather_rows(std::span<const Feed> feeds, const Graph& graph) {
  BatchArrays batch;
  const auto rows = [&] { return static_cast<uint32_t>(batch.tokens.size()); };
  for (const Feed& feed : feeds) {
    gather_inputs(feed, graph, batch);
    switch_on_adapters(feed, graph, batch);
    for (size_t index = 0; index < feed.tokens.size(); ++index) {
      if (index + feed.outputs >= feed.tokens.size()) batch.output_rows.push_back(rows());
      batch.tokens.push_back(feed.tokens[index]);
      batch.positions.push_back(static_cast<uint32_t>(feed.sequence->size() + index));
      batch.row_sequence.push_back(static_cast<uint32_t>(batch.first_rows.size() - 1));
      batch.segments.push_back(batch.positions.back() >= feed.second_segment ? 1 : 0);
    }
    batch.first_rows.push_back(rows());
  }
  return batch;
}

std::vector<uint32_t> numbers_of(std::span<const Page> pages) {
  std::vector<uint32_t> numbers;
  numbers.reserve(pages.size());
  for (const Page& page : pages) numbers.push_back(page ? *page : TENSAI_NO_PAGE);
  return numbers;
}

// Other ranks then load their layers while this one loads its own.
States make_states(const Plan& plan, size_t state_bytes) {
  std::vector<PageTableKind> tables = page_tables(plan.graph, plan.placement, state_bytes);
  if (plan.remote) plan.remote->start_loading(tables);
  return {plan.graph, plan.placement, std::move(tables),
          plan.remote ? &plan.remote->copies() : nullptr};
}

}  // namespace

Engine::Engine(Plan plan, const EngineOptions& options)
    : plan_(std::move(plan)),
      chunk_rows_(options.chunk_rows),
      memory_(options.memory != nullptr ? *options.memory : unshared_),
      state_bytes_(reserve_memory(options.state_bytes)),
      pool_(options.pool != nullptr
                ? *options.pool
                : own_pool_.emplace(options.threads != 0 ? options.threads : usable_cores())),
      states_(make_states(plan_, state_bytes_)),
      pages_(states_.tables(), state_bytes_, memory_),
      weights_(plan_.graph, plan_.placement, pool_),
      front_(plan_.graph, plan_.placement, weights_, states_,
             plan_.remote ? plan_.remote->front() : NodeRange{}) {
  if (!plan_.remote) return;
  back_.emplace(plan_.graph, plan_.placement, weights_, states_, plan_.remote->back());
  plan_.remote->finish_loading();
}

// Returns the budget for state, which is reserved only as it is used.
size_t Engine::reserve_memory(size_t requested_state_bytes) {
  const size_t free =
      memory_.available(plan_.remote ? plan_.remote->own_free_bytes() : free_memory());
  const size_t budget = settle_state_budget(plan_, requested_state_bytes, free, chunk_rows_);
  if (const size_t needed = ram_beside_state(plan_, free, chunk_rows_); !reserved_.resize(needed))
    fail("the model needs {} MiB, and other models have just taken that memory", needed >> 20);
  return budget;
}

Sequence Engine::start(size_t adapter) const {
  if (adapter != kAllAdapters && adapter > plan_.graph.adapters.size())
    fail("the model has no adapter {}", adapter);
  return {states_.tables(), adapter};
}

Sequence Engine::start_unfilled(std::span<const Token> tokens, size_t adapter) {
  Sequence sequence = start(adapter);
  sequence.tokens_.assign_range(tokens);
  for (PageTable& table : sequence.tables_) table.allocate(tokens.size(), pages_);
  return sequence;
}

void Engine::check_fits(size_t held, std::span<const Token> tokens) const {
  if (tokens.empty()) fail("the prompt is empty");
  if (held != 0 && !plan_.graph.causal) fail("an encoder reads a text in one step");
  if (held + tokens.size() > plan_.context) {
    fail("the prompt has {} tokens and the context holds {}: shorten it or raise -ctx",
         held + tokens.size(), plan_.context);
  }
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= plan_.graph.vocabulary) {
      fail("the token id {} is outside the model's vocabulary of {}", token,
           plan_.graph.vocabulary);
    }
  }
}

Logits Engine::step(std::span<const Feed> feeds) {
  for (const Feed& feed : feeds) {
    check_fits(feed.sequence->size(), feed.tokens);
    if (feed.second_segment != SIZE_MAX && plan_.graph.segment_limit < 2)
      fail("this model takes no pairs of texts");
  }
  if (is_lost_) throw DeviceLost(loss_);
  try {
    return {run(feeds), plan_.graph.output.size()};
  } catch (const DeviceLost& error) {
    loss_ = fmt::format("{}; restart the program, with -cpu if it happens again", error.what());
    is_lost_ = true;
    throw DeviceLost(loss_);
  }
}

std::span<float> Engine::run(std::span<const Feed> feeds) {
  const auto for_each_table = [&](auto action) {
    for (size_t index = 0; index < states_.tables().size(); ++index) {
      for (const Feed& feed : feeds) action(feed, feed.sequence->tables_[index]);
    }
  };
  std::span<float> logits;
  try {
    BatchArrays batch = gather_rows(feeds, plan_.graph);
    batch.top = common_top(feeds, plan_.graph.output.size());
    for_each_table([&](const Feed& feed, PageTable& table) {
      table.reserve(feed.sequence->size(), feed.tokens.size(), feed.undoable, pages_, states_);
      batch.page_tables.push_back(numbers_of(table.step_pages()));
    });
    front_.run(batch, pool_);
    const bool wanted = !batch.output_rows.empty() || !plan_.graph.exposed.empty();
    if (back_) plan_.remote->step(batch, wanted, front_, *back_, pool_);
    weights_.files().check();
    if (wanted) logits = last().rows_of(plan_.graph.output);
  } catch (...) {
    for_each_table(
        [](const Feed& feed, PageTable& table) { table.truncate(feed.sequence->size()); });
    throw;
  }
  for_each_table([](const Feed& feed, PageTable& table) { table.commit(feed.sequence->size()); });
  for (const Feed& feed : feeds)
    std::ranges::copy(feed.tokens, std::back_inserter(feed.sequence->tokens_));
  return logits;
}

std::span<float> Engine::read(Sequence& sequence, std::span<const Token> tokens,
                              const std::function<bool()>& stop) {
  check_fits(sequence.size(), tokens);
  // Even chunks, so that the last is not a few rows paying for a whole pass over the weights.
  const size_t chunk = divide_up(tokens.size(), divide_up(tokens.size(), chunk_rows_));
  for (; tokens.size() > chunk; tokens = tokens.subspan(chunk)) {
    step({&sequence, tokens.first(chunk), 0});
    if (stop && stop()) return {};
  }
  return step({&sequence, tokens}).values;
}

std::span<float> Engine::resume(Sequence& sequence, std::span<const Token> prompt, size_t& reused,
                                const std::function<bool()>& stop) {
  check_fits(0, prompt);
  // The last token is always computed, for its logits.
  const auto known = prompt.first(prompt.size() - 1);
  reused = sequence.rewind(std::ranges::mismatch(known, sequence.tokens()).in1 - known.begin());
  return read(sequence, prompt.subspan(reused), stop);
}

}  // namespace tensai
