#pragma once

#include "cli/arguments.hpp"
#include "host/inference/model/model.hpp"

namespace tensai::cli {

inline constexpr Flag kImage{"image", "FILE", "a PNG, JPEG or WebP to show the model; repeatable"};
inline constexpr Flag kMmproj{"mmproj", "REF", "the file with a GGUF's vision tower"};

// Reads the files of -image, and has the model opened for them if there are any.
std::vector<PictureFile> user_pictures(const Arguments& arguments, ModelOptions& model);

}  // namespace tensai::cli
