#pragma once

#include <functional>
#include <optional>
#include <random>

#include "host/core/graph/graph.hpp"
#include "host/core/graph/precision.hpp"
#include "tensai/ops.hpp"

namespace tensai::conformance {

// A made-up model: a few tensors, and a family that is a lambda.
class Sketch {
 public:
  using Describe = std::function<Value(Model&)>;

  void add_bytes(const std::string& name, const Shape& shape, std::string_view encoding,
                 std::string bytes);
  void add_floats(const std::string& name, const Shape& shape, std::span<const float> values);
  // Normally distributed. Returns the values.
  std::vector<float> add_random(const std::string& name, const Shape& shape, float deviation = 1);

  static Value weight(Model& model, const std::string& name);
  // Row r of that tensor for token r, shaped as its other axes.
  static Value input(Model& model, const std::string& name, const Shape& shape = {});

  // No tensor can be added after this. The sketch must outlive the graph.
  Graph graph(const Describe& describe, Precision precision = Precision::native);

  std::mt19937 random{1};

 private:
  struct Entry {
    std::string name;
    Shape shape;
    std::string_view encoding;
    std::string bytes;
  };

  std::string gguf() const;

  std::vector<Entry> entries_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace tensai::conformance
