// The ops in plain double-precision loops, sharing nothing with the kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensai/error.hpp"

namespace tensai::oracle {

using Doubles = std::vector<double>;

inline Doubles exact(std::span<const float> values) { return {values.begin(), values.end()}; }

template <class Function>
Doubles map(Doubles values, Function function) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = function(values[i], i);
  return values;
}

inline double dot(const double* a, const double* b, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

inline Doubles linear(const Doubles& x, const Doubles& weight, size_t inputs,
                      const Doubles& bias = {}) {
  Doubles out;
  for (size_t row = 0; row < x.size(); row += inputs) {
    for (size_t output = 0; output * inputs < weight.size(); ++output) {
      out.push_back(dot(&x[row], &weight[output * inputs], inputs) +
                    (bias.empty() ? 0 : bias[output]));
    }
  }
  return out;
}

inline Doubles normalized(Doubles x, size_t width, double epsilon, bool centered) {
  for (size_t first = 0; first < x.size(); first += width) {
    const std::span line(&x[first], width);
    const auto count = static_cast<double>(width);
    double mean = 0;
    for (const double value : line) mean += centered ? value / count : 0;
    double variance = 0;
    for (const double value : line) variance += (value - mean) * (value - mean) / count;
    for (double& value : line) value = (value - mean) / std::sqrt(variance + epsilon);
  }
  return x;
}

struct AttentionShape {
  size_t heads;
  size_t kv_heads;
  size_t key_dim;
  size_t value_dim;
  size_t window = 0;
  size_t ahead = 0;  // tokens seen after a query's own
};

inline Doubles attention(const Doubles& queries, const Doubles& keys, const Doubles& values,
                         const AttentionShape& shape, double scale, const Doubles& sinks = {}) {
  const size_t rows = keys.size() / (shape.kv_heads * shape.key_dim);
  Doubles out;
  for (size_t query = 0; query * shape.key_dim < queries.size(); ++query) {
    const size_t row = query / shape.heads;
    const size_t kv_head = query % shape.heads / (shape.heads / shape.kv_heads);
    Doubles sum(shape.value_dim);
    double total = sinks.empty() ? 0 : std::exp(sinks[query % shape.heads]);
    for (size_t seen = 0; seen <= row + shape.ahead && seen < rows; ++seen) {
      if (shape.window != 0 && seen + shape.window <= row) continue;
      const size_t entry = seen * shape.kv_heads + kv_head;
      const double weight = std::exp(scale * dot(&queries[query * shape.key_dim],
                                                 &keys[entry * shape.key_dim], shape.key_dim));
      total += weight;
      for (size_t i = 0; i < sum.size(); ++i)
        sum[i] += weight * values[entry * shape.value_dim + i];
    }
    for (const double value : sum) out.push_back(value / total);
  }
  return out;
}

// What an error is measured against: the expected values' root mean square, or 1 more than the size
// of its own expected value.
enum class Scale { overall, each };

// Describes the first value whose error is more than that share.
inline std::optional<std::string> mismatch(std::span<const float> found, const Doubles& expected,
                                           double share, Scale scale = Scale::overall) {
  if (found.empty() || found.size() != expected.size()) {
    return text(found.size(), " values instead of ", expected.size());
  }
  const double size = std::sqrt(dot(expected.data(), expected.data(), expected.size()) /
                                static_cast<double>(expected.size()));
  for (size_t i = 0; i < found.size(); ++i) {
    const double allowed = share * (scale == Scale::each ? 1 + std::abs(expected[i]) : size);
    if (!(std::abs(found[i] - expected[i]) <= allowed)) {
      return text("value ", i, " is ", found[i], ", not ", expected[i], " to within ", allowed);
    }
  }
  return std::nullopt;
}

}  // namespace tensai::oracle
