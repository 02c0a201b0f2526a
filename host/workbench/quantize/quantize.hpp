#pragma once

#include <functional>

#include "host/workbench/quantize/mix.hpp"
#include "host/workbench/quantize/totals.hpp"

namespace tensai {

struct QuantizeOptions {
  std::string input;  // as `resolve_model` takes it
  std::filesystem::path output;
  const Mix* mix;
  std::optional<std::filesystem::path> importance_file;
  bool allow_requantize = false;
  size_t threads = 0;  // 0: the usable physical cores
  std::vector<std::filesystem::path> plugin_folders;
  // Gets the share of the weights that are written.
  std::function<void(double)> progress = [](double) {};
};

struct QuantizeResult {
  Totals totals;
  // What the user should know of some tensors, and their names.
  std::map<std::string, std::vector<std::string>> remarks;
  std::vector<std::string> warnings;
};

// Writes a GGUF from a GGUF or a Hugging Face checkpoint, a few rows at a time. If it fails, the
// output's name keeps what it had.
QuantizeResult quantize(const QuantizeOptions& options);

}  // namespace tensai
