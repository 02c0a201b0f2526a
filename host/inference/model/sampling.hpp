#pragma once

#include <string>

#include "host/inference/model/model.hpp"
#include "host/inference/sampler/sampler.hpp"

namespace tensai {

// The defaults, with the model's stored settings over them only if `use_stored`. The log is told
// what is stored either way.
SamplingOptions base_sampling(const OpenedModel& model, bool use_stored);

std::string describe_sampling(const SamplingOptions& options);

}  // namespace tensai
