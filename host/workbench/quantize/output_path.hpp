// Checks of where a result is to go, made before the long work for it.
#pragma once

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

// Fails if `output` cannot be written, or would replace `input` or something that is no file.
void check_output_path(const std::filesystem::path& output, const std::filesystem::path& input);

// Fails if `output` would replace one of the model's files.
void check_output_spares(const std::filesystem::path& output, const Checkpoint& model);

}  // namespace tensai
