// The memory that a plan takes, besides its packed weights.
#pragma once

#include <optional>

#include "host/core/engine/plan.hpp"

namespace tensai {

// Of the weights that take no memory of their own, since they are used where they lie in the file.
size_t mapped_weight_bytes(const Plan& plan);

// One sequence's state, without its checkpoints.
struct StateBytes {
  size_t per_token = 0;
  size_t bounded = 0;  // windows and recurrent state, which stop growing
};

// Of one layer, or of all.
StateBytes state_bytes(const Plan& plan, std::optional<uint32_t> layer = std::nullopt);

// The context, or fewer tokens if one sequence would fill a pool of this size, or a device, first.
size_t tokens_that_fit(const Plan& plan, size_t pool_bytes);

}  // namespace tensai
