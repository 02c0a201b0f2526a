#pragma once

#include "host/core/engine/plan.hpp"

namespace tensai {

// The bytes for all sequences' state: `requested`, or if that is 0 most of what the weights leave
// of `free_bytes`. Each device's share for state grows likewise. Fails if the weights do not fit.
size_t settle_state_budget(Plan& plan, size_t requested, size_t free_bytes,
                           size_t chunk_rows = PlaceOptions().chunk_rows);

// What a settled plan takes of that free memory for its weights and activations.
size_t ram_beside_state(const Plan& plan, size_t free_bytes, size_t chunk_rows);

}  // namespace tensai
