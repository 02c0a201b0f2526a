// The flags that say which model runs, and how.
#pragma once

#include "cli/arguments.hpp"
#include "host/inference/model/model.hpp"

namespace tensai::cli {

inline constexpr Flag kModel{
    "model", "REF", "a path, a cached name, org/repo[:QUANT] or name:tag; or $TENSAI_MODEL",
    "Qwen/Qwen2.5-0.5B-Instruct", "TENSAI_MODEL"};
inline constexpr Flag kPlugins{"plugins", "DIR", "look here first for plugins; may be repeated"};
inline constexpr Flag kThreads{"threads", "N",
                               "threads to compute on (default: usable physical cores)"};
inline constexpr Flag kBackend{"backend", "A,B",
                               "try these backends in order, and then cpu-generic"};
inline constexpr Flag kGpu{"gpu", "",
                           "use any hardware GPU, and fail without one (default: a discrete one)"};
inline constexpr Flag kCpu{"cpu", "", "use no GPU"};
inline constexpr Flag kVerbose{"v", "", "tell on stderr what is being done"};
inline constexpr Flag kJson{"json", "", "print one JSON value"};

// All that `model_options` and `make_log` read.
FlagList model_flags();

// Other programs take the model as their first operand. Here it would become part of the text, so
// this throws a UsageError if that operand names one and there is no -model.
void refuse_model_as_text(const Arguments& arguments);

// `unasked` is the precision if no flag names one.
ModelOptions model_options(const Arguments& arguments, Precision unasked = Precision::automatic);
std::vector<std::filesystem::path> plugin_folders(const Arguments& arguments);
// 0 if the flag is not given.
size_t thread_count(const Arguments& arguments);
Log make_log(const Arguments& arguments);

}  // namespace tensai::cli
