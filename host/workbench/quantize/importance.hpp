// An importance matrix holds, for each weight matrix, how large each of its inputs was over some
// text. The file is llama.cpp's GGUF form of it.
#pragma once

#include "host/workbench/quantize/source.hpp"

namespace tensai {

// What one matrix, or each of a stack of experts, has seen.
struct InputSums {
  std::vector<double> squares;  // [matrices, inputs]
  std::vector<double> counts;   // of the rows that each matrix has multiplied

  size_t width() const { return squares.size() / counts.size(); }
};

struct ImportanceMatrix {
  std::map<std::string, InputSums, std::less<>> sums;  // by the weight's name in a GGUF
  std::string text_name;
  size_t chunks = 0;
  size_t chunk_length = 0;

  static ImportanceMatrix read(const std::filesystem::path& path);
  // `sources` are the files of the model and the text.
  void write(const std::filesystem::path& path, std::vector<std::filesystem::path> sources) const;

  // [matrices, inputs] with a mean of 1, or nothing if the tensor has no entry. Fails if the entry
  // has another shape.
  std::vector<float> for_tensor(const SourceTensor& tensor) const;
};

}  // namespace tensai
