#include "cli/model_flags.hpp"

#include "cli/lora_flags.hpp"
#include "cli/output.hpp"
#include "host/inference/cluster/ring_layers.hpp"
#include "host/models/catalog/catalog.hpp"
#include "host/workbench/conformance/self_test.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kQ8{"q8", "", "round float weights to int8 (chosen if that fits the free memory)"};
constexpr Flag kQ4{"q4", "", "round float weights to int4"};
constexpr Flag kNative{"native", "", "keep the stored values"};
constexpr Flag kF32{"f32", "", "keep the stored values, and activations and KV in f32"};
constexpr Flag kRequant{"requant", "", "round a quantized file again, to int8 or int4"};
constexpr Flag kNoCache{"nocache", "", "neither read nor write packed weights and prefixes"};
constexpr Flag kContext{"ctx", "N", "tokens that a sequence may hold (default: the model's own)"};
constexpr Flag kGpuLayers{"gpu-layers", "N",
                          "put at most N layers on GPUs (default: all that fit)"};
constexpr Flag kKvMemory{
    "kv-memory", "SIZE",
    "memory for all sequences' state, such as 2G (default: from what is free)"};
constexpr Flag kChunk{"chunk", "N",
                      "prompt tokens read in one pass over the weights; 128 under mpirun", "512"};

constexpr size_t kMostThreads = 1024;
// Ranks work at once only on different chunks, so a prompt should have many.
constexpr size_t kRankChunkRows = 128;

Precision precision(const Arguments& arguments, Precision unasked) {
  arguments.allow_one_of({kQ8, kQ4, kNative, kF32});
  if (arguments.has(kQ8)) return Precision::q8;
  if (arguments.has(kQ4)) return Precision::q4;
  if (arguments.has(kNative)) return Precision::native;
  return arguments.has(kF32) ? Precision::f32 : unasked;
}

void choose_gpus(const Arguments& arguments, PlanOptions& plan) {
  arguments.allow_one_of({kGpu, kCpu});
  arguments.allow_one_of({kGpuLayers, kCpu});
  if (arguments.has(kGpuLayers)) plan.place.gpu_layers = arguments.count(kGpuLayers, 0);
  if (arguments.has(kCpu)) plan.place.gpu_layers = 0;
  plan.self_test = conformance::self_test;
  if (plan.place.gpu_layers != 0)
    plan.gpus = arguments.has(kGpu) ? GpuUse::hardware : GpuUse::discrete;
}

}  // namespace

FlagList model_flags() {
  return {kModel,   kLora,    kQ8,  kQ4,  kNative,    kF32,     kRequant,  kNoCache, kThreads,
          kContext, kBackend, kGpu, kCpu, kGpuLayers, kPlugins, kKvMemory, kChunk,   kVerbose};
}

void refuse_model_as_text(const Arguments& arguments) {
  if (arguments.has(kModel) || arguments.operands().empty() || arguments.are_operands_escaped()) {
    return;
  }
  if (const std::string& word = arguments.operands().front(); looks_like_model(word)) {
    fail_usage("{0} looks like a model: give it as -model {0}, or put -- before the text", word);
  }
}

ModelOptions model_options(const Arguments& arguments, Precision unasked) {
  ModelOptions options{arguments.text(kModel), plugin_folders(arguments)};
  options.plan.precision = precision(arguments, unasked);
  options.adapters = adapter_options(arguments);
  options.plan.requantize = arguments.has(kRequant);
  options.engine.chunk_rows = arguments.count(kChunk, 1);
  if (arguments.has(kContext)) options.plan.context = arguments.count(kContext, 1);
  if (arguments.has(kBackend)) options.plan.backends = arguments.list(kBackend);
  choose_gpus(arguments, options.plan);
  Ring* const ring = Ring::joined();
  if (ring != nullptr)
    options.plan.open_remote = [ring] { return std::make_shared<RingLayers>(*ring); };
  if (ring != nullptr && !arguments.has(kChunk)) options.engine.chunk_rows = kRankChunkRows;
  options.engine.threads = thread_count(arguments);
  if (arguments.has(kKvMemory)) options.engine.state_bytes = arguments.bytes(kKvMemory);
  if (!arguments.has(kNoCache)) options.plan.cache = user_pack_cache();
  if (!arguments.has(kNoCache)) options.prefix_store = user_prefix_store();
  options.prefix_store.detail = options.plan.cache.detail = make_log(arguments).detail;
  return options;
}

std::vector<std::filesystem::path> plugin_folders(const Arguments& arguments) {
  const std::span<const std::string> folders = arguments.all(kPlugins);
  return {folders.begin(), folders.end()};
}

size_t thread_count(const Arguments& arguments) {
  return arguments.has(kThreads) ? arguments.count(kThreads, 1, kMostThreads) : 0;
}

Log make_log(const Arguments& arguments) {
  Log log{.notice = remark};
  if (arguments.has(kVerbose)) log.detail = remark;
  return log;
}

}  // namespace tensai::cli
