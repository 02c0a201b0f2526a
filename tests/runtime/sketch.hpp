#pragma once

#include <functional>
#include <random>

#include "tensai/ops.hpp"
#include "tests/runtime/models.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

// A model made up by a test: a few tensors, and a family that is a lambda.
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

  Graph graph(const Describe& describe, Width width = Width::native);
  Plan plan(const Describe& describe, const std::string& backend, Width width = Width::native);
  // The result for the tokens 0 to rows - 1.
  std::vector<float> run(const Describe& describe, const std::string& backend, size_t rows,
                         Width width = Width::native);

  std::mt19937 random{1};

 private:
  struct Entry {
    std::string name;
    Shape shape;
    std::string_view encoding;
    std::string bytes;
  };

  std::string gguf() const;

  TempDir folder_;
  std::vector<Entry> entries_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace tensai::test
