// The flags of the commands that run a model over a long text.
#pragma once

#include "cli/model_flags.hpp"
#include "host/workbench/evaluate/chunks.hpp"

namespace tensai::cli {

inline constexpr Flag kTextFile{"file", "TEXT", "the text to read, or - for stdin"};

// These include the model's flags.
FlagList text_flags();

// With the stored weights unless a flag names a precision, and one chunk as the context.
ModelOptions text_model_options(const Arguments& arguments);
ChunkOptions chunk_options(const Arguments& arguments);
std::string describe_chunks(const Chunks& chunks);

}  // namespace tensai::cli
