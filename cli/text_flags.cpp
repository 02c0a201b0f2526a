#include "cli/text_flags.hpp"

#include "host/workbench/evaluate/perplexity.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kLength{"ctx", "N", "tokens in a chunk", "512"};
constexpr Flag kChunks{"chunks", "N", "read only the first N chunks"};

}  // namespace

FlagList text_flags() {
  FlagList flags{kTextFile, kLength, kChunks};
  for (const Flag& flag : model_flags()) {
    if (flag.name != kLength.name) flags.push_back(flag);
  }
  return flags;
}

ModelOptions text_model_options(const Arguments& arguments) {
  ModelOptions options = model_options(arguments, Precision::native);
  options.plan.context = chunk_options(arguments).length;
  return options;
}

ChunkOptions chunk_options(const Arguments& arguments) {
  return {.length = arguments.count(kLength, kShortestChunk),
          .most = arguments.has(kChunks) ? arguments.count(kChunks, 1) : SIZE_MAX};
}

std::string describe_chunks(const Chunks& chunks) {
  return fmt::format("{} x {} tokens, {}", chunks.count(), chunks.length,
                     chunks.start_with_bos ? "each starting with BOS" : "without BOS");
}

}  // namespace tensai::cli
