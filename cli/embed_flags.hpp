// The flags that say how texts become vectors.
#pragma once

#include "cli/arguments.hpp"
#include "host/inference/embed/embedder.hpp"

namespace tensai::cli {

FlagList embed_flags();
EmbedOptions embed_options(const Arguments& arguments);

}  // namespace tensai::cli
