#pragma once

#include <span>

#include "tensai/backend.hpp"

namespace tensai::cpu {

// Turns claimed nodes into as few steps as it can, since every step ends with all threads waiting.
void compile_region(std::span<const Node> nodes, Program& program);

}  // namespace tensai::cpu
