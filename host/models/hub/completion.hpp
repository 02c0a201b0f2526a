// A cached folder may lack small files that decide a model's results. transformers fetches only
// those that it reads, so not a model's pooling, and release 0.1.0 knew of fewer than this one.
#pragma once

#include <filesystem>

#include "host/models/hub/hub.hpp"
#include "host/models/hub/names.hpp"

namespace tensai {

// Asks the hub, once, for those that `copy` lacks, and returns where the model then lies. If the
// hub can't be asked, that is `copy` as it is.
std::filesystem::path complete_copy(const HubName& name, ModelFiles files,
                                    const std::filesystem::path& copy, const HubOptions& options);

}  // namespace tensai
