#pragma once

#include <filesystem>
#include <span>

#include "host/inference/model/model.hpp"

namespace tensai {

// Writes a row of logits for each token as a NumPy array of f32, holding a chunk of them at a time.
// Tokens that the model cannot read are refused before the file is touched. The pictures' rows take
// the places that the model's processor would have left among the tokens.
void write_logits(OpenedModel& model, std::span<const Token> tokens,
                  std::span<const PictureFile> pictures, const std::filesystem::path& path);

}  // namespace tensai
