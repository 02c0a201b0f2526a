// What the names of GGUF files tell, by the customs of their publishers.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensai {

// Such as Q4_K_M, iq2_xs, UD-Q6_K_XL or BF16.
bool is_quantization(std::string_view tag);
// Whether that tag is a whole word of the file's name, or of its folder's.
bool has_quantization(std::string_view file, std::string_view tag);

// A vision tower that goes with another file.
bool is_projector(std::string_view file);
// False for a projector, an importance matrix, a drafting head and the later parts of a split.
bool is_model_gguf(const std::string& file);

// The models among `files` that have this quantization. Without one, those of the usual choice, or
// all if there is none.
std::vector<std::string> choose_ggufs(std::span<const std::string> files,
                                      std::string_view quantization);

// The projector among `files` that belongs to `model`, which is one of them.
std::optional<std::string> choose_projector(std::span<const std::string> files,
                                            const std::string& model);

}  // namespace tensai
