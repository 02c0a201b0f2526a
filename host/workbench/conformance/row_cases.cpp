// The ops that need only their own row, but for products.
#include <numbers>

#include "host/workbench/conformance/cases.hpp"
#include "host/workbench/conformance/matrices.hpp"

namespace tensai::conformance {
namespace {

constexpr size_t kRows = 20;
constexpr size_t kCaseHeads = 3;
constexpr size_t kDim = 46;

struct RandomRows : Sketch {
  Doubles x = exact(add_random("x", {kRows, kCaseHeads * kDim}, 4));
};

Value input(Model& model) { return Sketch::input(model, "x", {kCaseHeads, kDim}); }

void tables(Trial& trial) {
  for (const Encoding& encoding : kEncodings) {
    Sketch sketch;
    const Doubles table = add_matrix(sketch, "x", encoding, {kRows, 512});
    trial.expect(sketch, [](Model& model) { return Sketch::input(model, "x"); }, table,
                 {kRows, 1e-6, text(encoding.name)});
  }
}

void positions_and_segments(Trial& trial) {
  constexpr size_t kSecond = 17;
  Sketch sketch;
  const Doubles positions = exact(sketch.add_random("positions", {kRows, kDim}));
  const Doubles segments = exact(sketch.add_random("segments", {2, kDim}));
  const auto describe = [](Model& model) {
    return embed_positions(Sketch::weight(model, "positions")) +
           embed_segments(Sketch::weight(model, "segments"));
  };
  const Doubles expected = oracle::map(positions, [&](double value, size_t i) {
    return value + segments[(i / kDim < kSecond ? 0 : kDim) + i % kDim];
  });
  trial.expect(sketch, describe, expected,
               {.rows = kRows, .share = 1e-6, .second_segment = kSecond});
}

void norms(Trial& trial) {
  RandomRows rows;
  const auto weight = rows.add_random("weight", {kDim});
  const auto bias = rows.add_random("bias", {kDim});
  for (const std::string kind : {"rms", "layer"}) {
    const auto describe = [&](Model& model) {
      return norm(input(model),
                  {kind, 0.5, Sketch::weight(model, "weight"), Sketch::weight(model, "bias")});
    };
    const Doubles expected = oracle::map(
        oracle::normalized(rows.x, kDim, 0.5, kind == "layer"),
        [&](double value, size_t i) { return value * weight[i % kDim] + bias[i % kDim]; });
    trial.expect(rows, describe, expected, {kRows, 1e-5, kind});
  }
}

void unit_length(Trial& trial) {
  RandomRows rows;
  const auto describe = [](Model& model) { return norm(input(model), {"l2", 0.5 * kDim}); };
  const Doubles expected =
      oracle::map(oracle::normalized(rows.x, kDim, 0.5, false),
                  [](double value, size_t) { return value / std::sqrt(kDim); });
  trial.expect(rows, describe, expected, {kRows, 1e-5});
}

void affine_clamps_first(Trial& trial) {
  RandomRows rows;
  const auto describe = [](Model& model) { return affine(input(model), {-2, 3, 0.7, 1}); };
  const Doubles expected = oracle::map(
      rows.x, [](double value, size_t) { return 0.7 * std::clamp(value, -2.0, 3.0) + 1; });
  trial.expect(rows, describe, expected, {kRows, 1e-6});
}

void functions(Trial& trial) {
  const std::map<std::string, double (*)(double)> known = {
      {"silu", [](double v) { return v / (1 + std::exp(-v)); }},
      {"gelu", [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; }},
      {"gelu_tanh",
       [](double v) {
         return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) /
                2;
       }},
      {"softplus", [](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); }},
      {"relu", [](double v) { return std::max(v, 0.0); }},
      {"sigmoid", [](double v) { return 1 / (1 + std::exp(-v)); }},
      {"tanh", [](double v) { return std::tanh(v); }},
  };
  RandomRows rows;
  Sketch ends;
  const std::vector<float> huge = {-1e30F, -200, -88, 0, 88, 200, 1e30F};
  ends.add_floats("x", {1, huge.size()}, huge);
  for (const auto& entry : known) {
    const auto describe = [&](Model& model) {
      return unary(entry.first, Sketch::input(model, "x"));
    };
    const auto function = [&](double value, size_t) { return entry.second(value); };
    trial.expect(rows, describe, oracle::map(rows.x, function), {kRows, 2e-6, entry.first});
    trial.expect(ends, describe, oracle::map(exact(huge), function),
                 {.rows = 1,
                  .share = 1e-6,
                  .label = entry.first + " of huge values",
                  .scale = oracle::Scale::each});
  }
}

void repeated_operands(Trial& trial) {
  RandomRows rows;
  const auto vector = rows.add_random("vector", {kDim});
  const auto scalar = rows.add_random("scalar", {kRows, 1});
  const auto describe = [](Model& model) {
    const Value value = input(model);
    return (value + Sketch::weight(model, "vector")) * Sketch::input(model, "scalar") * value;
  };
  const Doubles expected = oracle::map(rows.x, [&](double value, size_t i) {
    return (value + vector[i % kDim]) * scalar[i / (kCaseHeads * kDim)] * value;
  });
  trial.expect(rows, describe, expected, {kRows, 1e-5});
}

void slice_of_each_head(Trial& trial) {
  RandomRows rows;
  Doubles expected;
  for (size_t i = 0; i < rows.x.size(); ++i) {
    if (i % kDim >= 5 && i % kDim < 25) expected.push_back(rows.x[i]);
  }
  trial.expect(rows, [](Model& model) { return slice(input(model), 5, 20); }, expected, {kRows, 0});
}

void partial_rope(Trial& trial) {
  constexpr size_t kPairs = 19;
  constexpr size_t kAxes = 3;
  for (const std::string form : {"halves", "adjacent pairs", "given positions"}) {
    const bool adjacent = form == "adjacent pairs";
    const bool is_given = form == "given positions";
    RandomRows rows;
    const Doubles given =
        is_given ? exact(rows.add_random("positions", {kRows, kAxes}, 8)) : Doubles();
    Rope rope{.magnitude = 1.25, .adjacent_pairs = adjacent};
    for (size_t pair = 0; pair < kPairs; ++pair) {
      rope.frequencies.push_back(std::pow(0.7, pair));
      if (is_given) rope.axes.push_back(static_cast<double>(pair % kAxes));
    }
    Doubles expected = rows.x;
    for (size_t head = 0; head < kRows * kCaseHeads; ++head) {
      const size_t row = head / kCaseHeads;
      for (size_t pair = 0; pair < kPairs; ++pair) {
        const double position =
            is_given ? given[row * kAxes + pair % kAxes] : static_cast<double>(row);
        const double angle = position * rope.frequencies[pair];
        const size_t a = head * kDim + (adjacent ? 2 * pair : pair);
        const size_t b = a + (adjacent ? 1 : kPairs);
        expected[a] = 1.25 * (rows.x[a] * std::cos(angle) - rows.x[b] * std::sin(angle));
        expected[b] = 1.25 * (rows.x[b] * std::cos(angle) + rows.x[a] * std::sin(angle));
      }
    }
    const auto describe = [&](Model& model) {
      if (is_given) rope.positions = Sketch::input(model, "positions");
      return rotate(input(model), rope);
    };
    trial.expect(rows, describe, expected, {kRows, 1e-5, form});
  }
}

Value rotated(const Value& x, size_t block, const Numbers& negated, bool inverse) {
  return x.model->add(
      "hadamard", {{"x", x}, {"block", block}, {"negated", negated}, {"inverse", inverse, false}});
}

void hadamard_and_back(Trial& trial) {
  for (const size_t block : {1, 2, 4, 8, 16, 32, 1024}) {
    Sketch wide;
    const size_t width = 3 * block;
    const Doubles values = exact(wide.add_random("x", {2, 2 * width}));
    Numbers negated(divide_up(width, 32));
    for (double& word : negated) word = static_cast<double>(wide.random());
    const Doubles expected = oracle::map(values, [&](double, size_t i) {
      double sum = 0;
      for (size_t j = i - i % block; j < i - i % block + block; ++j) {
        const uint32_t sign = static_cast<uint32_t>(negated[j % width / 32]) >> (j % width % 32);
        sum += (std::popcount(i & j & (block - 1)) + sign) % 2 == 0 ? values[j] : -values[j];
      }
      return sum / std::sqrt(block);
    });
    const auto forth = [&](Model& model) {
      return rotated(Sketch::input(model, "x", {2, width}), block, negated, false);
    };
    const auto back = [&](Model& model) { return rotated(forth(model), block, negated, true); };
    trial.expect(wide, forth, expected, {2, 1e-5, text("blocks of ", block)});
    trial.expect(wide, back, values, {2, 1e-5, text("the inverse, in blocks of ", block)});
  }
}

// With blocks of 1, only the swap of the axes is left: [3, 2, 23] to [2, 3, 23].
void hadamard_transposed(Trial& trial) {
  RandomRows rows;
  const auto describe = [](Model& model) {
    return model.add(
        "hadamard",
        {{"x", Sketch::input(model, "x")}, {"block", 1}, {"transposed", Numbers{3, 2}}});
  };
  const Doubles expected = oracle::map(rows.x, [&](double, size_t i) {
    const size_t run = i / 23 % 6;
    return rows.x[i - run * 23 + (run % 3 * 2 + run / 3) * 23];
  });
  trial.expect(rows, describe, expected, {kRows, 1e-6});
}

}  // namespace

std::vector<Case> row_cases() {
  return {{"tables", tables},
          {"positions_and_segments", positions_and_segments},
          {"norms", norms},
          {"unit_length", unit_length},
          {"affine_clamps_first", affine_clamps_first},
          {"functions", functions},
          {"repeated_operands", repeated_operands},
          {"slice_of_each_head", slice_of_each_head},
          {"partial_rope", partial_rope},
          {"hadamard_and_back", hadamard_and_back},
          {"hadamard_transposed", hadamard_transposed}};
}

}  // namespace tensai::conformance
