#pragma once

#include <optional>
#include <string_view>

#include "host/checkpoint/checkpoint.hpp"

namespace tensai {

// Which of a text's rows make its vector.
enum class Pooling { mean, first, last };

// From "mean", "cls" or "last".
std::optional<Pooling> parse_pooling(std::string_view name);

// Fails if the checkpoint declares none, or a way of pooling that is not supported.
Pooling declared_pooling(const Checkpoint& checkpoint);

}  // namespace tensai
