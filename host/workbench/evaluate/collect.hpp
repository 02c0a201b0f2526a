#pragma once

#include <functional>

#include "host/inference/model/model.hpp"
#include "host/workbench/evaluate/chunks.hpp"
#include "host/workbench/quantize/importance.hpp"

namespace tensai {

// Reads the chunks, and sums the squares of what each layer's matrices are multiplied with. Names
// and orders are a GGUF's, for either container. The model must have been planned with
// `exposes_matmuls`. `progress` gets the number of chunks that are done.
ImportanceMatrix collect_importance(OpenedModel& model, const Chunks& chunks,
                                    std::span<const std::filesystem::path> plugin_folders,
                                    const std::function<void(size_t)>& progress);

}  // namespace tensai
