#include "row_ops.hpp"

#include <cmath>

#include "activations.hpp"
#include "experts.hpp"
#include "hadamard.hpp"
#include "kv_cache.hpp"
#include "recurrent.hpp"
#include "rope.hpp"
#include "tensai/encodings.hpp"
#include "vector.hpp"

namespace tensai::cpu {
namespace {

RowFunction embed(const Node& node, RowContext context) {
  const Operand& table = node.input("table");
  return [encoding = find_encoding(table.encoding),
          bytes = static_cast<const std::byte*>(context.program.weight(table)),
          indices = !node.has("by")                 ? nullptr
                    : node.word("by") == "position" ? &Batch::positions
                                                    : &Batch::segments,
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const size_t index =
        indices != nullptr ? (batch.*indices)[row] : static_cast<size_t>(batch.tokens[row]);
    encoding->decode(bytes + index * encoding->bytes(out.size), out.size, out(batch, row));
  };
}

RowFunction take_rows(const Node& node, RowContext context) {
  return [x = context.step.uses(node.input("x")), out = context.step.uses(node.result)](
             const RowTask& batch, size_t row) {
    std::copy_n(x(batch, batch.output_rows[row]), x.size, out(batch, row));
  };
}

struct Norm {
  size_t width;
  bool centered;
  float count;  // that sums are divided by
  float epsilon;
  const float* weight;
  const float* bias;

  [[gnu::flatten]] void apply(const float* x, float* out) const {
    float mean = 0;
    if (centered) {
      F32 sum{};
      for_each_vector(width, [&](size_t i, auto lanes) { sum += load(x + i, lanes); });
      mean = sum_of(sum) / count;
    }
    F32 squares{};
    for_each_vector(width, [&](size_t i, size_t lanes) {
      const F32 value =
          lane_numbers() < static_cast<int>(lanes) ? load(x + i, lanes) - mean : F32{};
      squares = fma(value, value, squares);
    });
    const float scale = 1 / std::sqrt(sum_of(squares) / count + epsilon);
    for_each_vector(width, [&](size_t i, auto lanes) {
      F32 value = (load(x + i, lanes) - mean) * scale;
      if (weight != nullptr) value *= load(weight + i, lanes);
      if (bias != nullptr) value += load(bias + i, lanes);
      store(value, out + i, lanes);
    });
  }
};

RowFunction norm(const Node& node, RowContext context) {
  const Norm norm{node.result.width(),
                  node.word("kind") == "layer",
                  node.word("kind") == "l2" ? 1 : static_cast<float>(node.result.width()),
                  node.number("epsilon", 0.0F),
                  context.program.vector(node, "weight"),
                  context.program.vector(node, "bias")};
  return [norm, x = context.step.uses(node.input("x")), out = context.step.uses(node.result)](
             const RowTask& batch, size_t row) {
    for (size_t first = 0; first < x.size; first += norm.width) {
      norm.apply(x(batch, row) + first, out(batch, row) + first);
    }
  };
}

RowFunction unary(const Node& node, RowContext context) {
  return [function = find_activation(node.word("function")), x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    function(x(batch, row), x.size, out(batch, row));
  };
}

RowFunction affine(const Node& node, RowContext context) {
  return [low = node.number("low", -INFINITY), high = node.number("high", INFINITY),
          scale = node.number("scale", 1.0F), offset = node.number("offset", 0.0F),
          x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const float* from = x(batch, row);
    float* to = out(batch, row);
    for_each_vector(x.size, [=](size_t i, auto lanes) {
      const F32 clamped = min(splat(high), max(splat(low), load(from + i, lanes)));
      store(fma(clamped, splat(scale), splat(offset)), to + i, lanes);
    });
  };
}

template <class Combine>
RowFunction combine_rows(const Node& node, RowContext context) {
  const Operand& second = node.input("b");
  const float* fixed = second.is_activation() ? nullptr : context.program.vector(node, "b");
  return [fixed, a = context.step.uses(node.input("a")),
          b = fixed != nullptr ? RowView{Rows(second)} : context.step.uses(second),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    const float* right = fixed != nullptr ? fixed : b(batch, row);
    const size_t period = b.size == 1 ? a.size : b.size;
    for (size_t first = 0; first < a.size; first += period) {
      const float* left = a(batch, row) + first;
      float* result = out(batch, row) + first;
      for_each_vector(period, [&](size_t i, auto lanes) {
        const F32 other = b.size == 1 ? splat(*right) : load(right + i, lanes);
        store(Combine()(load(left + i, lanes), other), result + i, lanes);
      });
    }
  };
}

RowFunction binary(const Node& node, RowContext context) {
  return node.word("function") == "add" ? combine_rows<std::plus<>>(node, context)
                                        : combine_rows<std::multiplies<>>(node, context);
}

RowFunction slice(const Node& node, RowContext context) {
  return [first = node.number("first", size_t{0}), count = node.result.width(),
          width = node.input("x").width(), x = context.step.uses(node.input("x")),
          out = context.step.uses(node.result)](const RowTask& batch, size_t row) {
    for (size_t line = 0; line * width < x.size; ++line) {
      std::copy_n(x(batch, row) + line * width + first, count, out(batch, row) + line * count);
    }
  };
}

RowFunction kv_write(const Node& node, RowContext context) {
  return [cache = context.program.state<KvCache>(node.input("state")),
          keys = context.step.uses(node.input("keys")),
          values = context.step.uses(node.input("values"))](const RowTask& batch, size_t row) {
    const size_t position = batch.positions[row];
    const uint32_t page =
        page_table(batch, cache.table, batch.row_sequence[row])[position / kPageTokens];
    cache.state->pages().write(page, position % kPageTokens, keys(batch, row), values(batch, row));
  };
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> known) {
  return std::ranges::contains(known, word);
}

struct RowOp {
  std::string_view op;
  RowFunction (*compile)(const Node&, RowContext);
  std::vector<std::string_view> arguments;
  bool (*accepts)(const Node&) = nullptr;
};

const RowOp* find_row_op(const Node& node) {
  static const std::vector<RowOp> ops = {
      {"embed",
       embed,
       {"table", "by"},
       [](const Node& node) {
         return is_one_of(node.word("by", "position"), {"position", "segment"}) &&
                find_encoding(node.input("table").encoding) != nullptr;
       }},
      {"take_rows", take_rows, {"x"}},
      {"norm",
       norm,
       {"x", "kind", "epsilon", "weight", "bias"},
       [](const Node& node) { return is_one_of(node.word("kind"), {"rms", "layer", "l2"}); }},
      {"unary",
       unary,
       {"x", "function"},
       [](const Node& node) { return find_activation(node.word("function")) != nullptr; }},
      {"binary",
       binary,
       {"a", "b", "function"},
       [](const Node& node) { return is_one_of(node.word("function"), {"add", "multiply"}); }},
      {"affine", affine, {"x", "low", "high", "scale", "offset"}},
      {"route", route, {"x", "count", "renormalize"}},
      {"expert_sum", expert_sum, {"x", "routes"}},
      {"causal_conv", causal_conv, {"x", "weight", "state"}},
      {"hadamard", hadamard, {"x", "block", "negated", "transposed", "inverse"}},
      {"slice", slice, {"x", "first", "count"}},
      {"rope", rope, {"x", "frequencies", "magnitude", "adjacent_pairs", "positions", "axes"}},
      {"kv_write", kv_write, {"state", "keys", "values"}},
  };
  const auto found = std::ranges::find(ops, node.op, &RowOp::op);
  return found == ops.end() ? nullptr : &*found;
}

}  // namespace

bool is_row_op(const Node& node) {
  const RowOp* op = find_row_op(node);
  return op != nullptr && node.has_only(op->arguments) &&
         (op->accepts == nullptr || op->accepts(node));
}

void add_row_op(const Node& node, RowContext context) {
  context.step.add(find_row_op(node)->compile(node, context));
}

}  // namespace tensai::cpu
