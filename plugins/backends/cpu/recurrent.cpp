#include "recurrent.hpp"

#include <array>

#include "math.hpp"
#include "read_ahead.hpp"

namespace tensai::cpu {
namespace {

constexpr size_t kStripVectors = kRegisters / 8;
constexpr size_t kStripWidth = kStripVectors * kLanes;
using Line = std::array<F32, kStripVectors>;

template <class Body>
void each_vector(Body body) {
  unrolled<kStripVectors>(body);
}

[[gnu::flatten]] Line recall(const Line* state, const float* key, size_t key_dim) {
  Line sum{};
  for (size_t i = 0; i < key_dim; ++i) {
    each_vector([&](auto v) { sum[v] = fma(state[i][v], splat(key[i]), sum[v]); });
  }
  return sum;
}

struct Update {
  const float* key;
  const float* query;
  const float* next_key;
  F32 decay;
  Line change;
};

// One sweep updates the state and reads it for the query and for the next token's key. The latter
// is summed exactly as `recall` does it.
[[gnu::flatten, gnu::noinline]] std::pair<Line, Line> sweep(const Line* from, Line* to,
                                                            size_t key_dim, const Update& update) {
  Line result{};
  Line recalled{};
  const Update local = update;
  for (size_t i = 0; i < key_dim; ++i) {
    const F32 key = splat(local.key[i]);
    const F32 query = splat(local.query[i]);
    const F32 next_key = splat(local.next_key[i]);
    each_vector([&](auto v) {
      const F32 value = fma(key, local.change[v], from[i][v] * local.decay);
      to[i][v] = value;
      result[v] = fma(value, query, result[v]);
      recalled[v] = fma(value, next_key, recalled[v]);
    });
  }
  return {result, recalled};
}

}  // namespace

size_t recurrent_page_bytes(const Node& state) {
  const Operand& result = state.result;
  return result.size() / result.width() * round_up(result.width(), kStripWidth) * sizeof(float);
}

RowFunction causal_conv(const Node& node, RowContext context) {
  const size_t channels = node.result.size();
  const size_t taps = node.input("weight").width();
  const float* stored = context.program.vector(node, "weight");
  std::vector<float> weights(taps * channels);
  for (size_t i = 0; i < weights.size(); ++i) weights[i % taps * channels + i / taps] = stored[i];

  return [=, state = context.program.state<PagedState>(node.input("state")),
          x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const size_t index = row - batch.first_rows[batch.row_sequence[row]];
    const uint32_t* pages = page_table(batch, state.table, batch.row_sequence[row]);
    const auto* before = static_cast<const float*>(state.state->page(pages[0]));
    auto* after = static_cast<float*>(state.state->page(pages[1 + index]));
    float* result = out(batch, row);
    std::fill_n(result, channels, 0.0F);
    for (size_t tap = 0; tap < taps; ++tap) {
      const size_t age = taps - 1 - tap;
      const float* input = age <= index        ? x(batch, row - age)
                           : before == nullptr ? nullptr
                                               : before + (tap + index) * channels;
      float* kept = after == nullptr || tap == 0 ? nullptr : after + (tap - 1) * channels;
      const float* weight = &weights[tap * channels];
      for_each_vector(channels, [=](size_t i, auto lanes) {
        const F32 value = input == nullptr ? F32{} : load(input + i, lanes);
        if (kept != nullptr) store(value, kept + i, lanes);
        store(fma(value, load(weight + i, lanes), load(result + i, lanes)), result + i, lanes);
      });
    }
  };
}

DeltaStep::DeltaStep(const Node& node, Program& program)
    : state_(program.state<PagedState>(node.input("state"))),
      heads_(node.result.shape[0]),
      key_heads_(node.input("keys").shape[0]),
      key_dim_(node.input("keys").width()),
      value_dim_(node.result.width()),
      tiled_(node.number("tiled_heads", false)),
      queries_(uses(node.input("queries"))),
      keys_(uses(node.input("keys"))),
      values_(uses(node.input("values"))),
      log_decay_(uses(node.input("log_decay"))),
      beta_(uses(node.input("beta"))),
      out_(uses(node.result)) {}

Work DeltaStep::prepare(const Batch& batch) {
  return {batch.sequences * heads_ * divide_up(value_dim_, kStripWidth)};
}

void DeltaStep::run(const Batch& batch, size_t task, std::byte* /*scratch*/) {
  const size_t strips = divide_up(value_dim_, kStripWidth);
  const size_t sequence = task / (heads_ * strips);
  const size_t strip = task % (heads_ * strips);
  const size_t head = strip / strips;
  const size_t key_offset = (tiled_ ? head % key_heads_ : head / (heads_ / key_heads_)) * key_dim_;
  const size_t column = strip % strips * kStripWidth;
  const size_t columns = std::min(kStripWidth, value_dim_ - column);
  const size_t value_offset = head * value_dim_ + column;

  const size_t first = batch.first_rows[sequence];
  const size_t last = batch.first_rows[sequence + 1] - 1;
  const uint32_t* pages = page_table(batch, state_.table, sequence);
  const auto strip_in = [&](uint32_t page) {
    return static_cast<Line*>(state_.state->page(page)) + strip * key_dim_;
  };
  // Rows whose state is not kept work in the last row's page.
  Line* working = strip_in(pages[1 + last - first]);
  if (pages[0] == TENSAI_NO_PAGE) std::fill_n(working, key_dim_, Line{});
  const Line* state = pages[0] == TENSAI_NO_PAGE ? working : strip_in(pages[0]);

  Line recalled = recall(state, keys_(batch, first) + key_offset, key_dim_);
  for (size_t row = first; row <= last; ++row) {
    const size_t soon = std::min(row + 2, last);
    for (const Rows* input : {&queries_, &keys_})
      prefetch((*input)(batch, soon) + key_offset, key_dim_ * sizeof(float));
    for (const Rows* lines : {&values_, &out_})
      prefetch((*lines)(batch, soon) + value_offset, sizeof(Line));

    Update update{keys_(batch, row) + key_offset, queries_(batch, row) + key_offset,
                  keys_(batch, std::min(row + 1, last)) + key_offset,
                  exp(splat(log_decay_(batch, row)[head]))};
    for_each_vector(columns, [&](size_t i, auto lanes) {
      const F32 value = load(values_(batch, row) + value_offset + i, lanes);
      update.change[i / kLanes] =
          (value - update.decay * recalled[i / kLanes]) * beta_(batch, row)[head];
    });
    const uint32_t page = pages[1 + row - first];
    Line* next = page == TENSAI_NO_PAGE ? working : strip_in(page);
    Line result;
    std::tie(result, recalled) = sweep(state, next, key_dim_, update);
    state = next;
    for_each_vector(columns, [&](size_t i, auto lanes) {
      store(result[i / kLanes], out_(batch, row) + value_offset + i, lanes);
    });
  }
}

}  // namespace tensai::cpu
