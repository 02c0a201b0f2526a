#pragma once

#include <map>
#include <string>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

// A LoRA adapter: for some of a model's matrices, two thin ones whose product is added to it.
class Adapter {
 public:
  // What it has for one matrix, with rows and columns in the order of its own container.
  struct Module {
    const Tensor* a = nullptr;  // [rank, inputs]
    const Tensor* b = nullptr;  // [outputs, rank]
    bool is_a_transposed = false;
    double scale = 1;
    const Tensor* base = nullptr;  // a copy of the matrix itself, with or without the others
  };

  explicit Adapter(Checkpoint opened) : file(std::move(opened)) {}

  Checkpoint file;
  std::map<std::string, Module, std::less<>> modules;  // by the names that its file has for them
};

}  // namespace tensai
