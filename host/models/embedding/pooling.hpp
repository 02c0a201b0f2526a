#pragma once

#include <optional>
#include <string_view>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai {

// Which of a text's rows make its vector.
enum class Pooling { mean, first, last };

// From "mean", "cls" or "last".
std::optional<Pooling> parse_pooling(std::string_view name);

// Fails if the checkpoint declares none, or a way of pooling that is not supported.
Pooling declared_pooling(const Checkpoint& checkpoint);

// The `pooling_type` for a GGUF made from a folder, if that declares a pooling.
std::optional<uint32_t> gguf_pooling_type(const std::filesystem::path& folder);

}  // namespace tensai
