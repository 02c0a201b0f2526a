#pragma once

#include <optional>
#include <span>
#include <string>

namespace tensai {

std::string to_base64(std::span<const std::byte> bytes);
// Line breaks and missing padding are let through, as clients' encoders leave them.
std::optional<std::string> from_base64(std::string text);

}  // namespace tensai
