#include "host/inference/model/sampling.hpp"

#include <fmt/format.h>

#include "host/core/checkpoint/stored.hpp"
#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

// A fault in settings that are not used is no error.
StoredSampling read_stored(const OpenedModel& model, bool use_stored) {
  try {
    return stored_sampling(model.checkpoint());
  } catch (const Error& error) {
    if (use_stored) throw;
    model.log().detail(fmt::format("{} (unused without -sampling model)", error.what()));
    return {};
  }
}

}  // namespace

SamplingOptions base_sampling(const OpenedModel& model, bool use_stored) {
  StoredSampling stored = read_stored(model, use_stored);
  // Some publishers turn top_k off with -1.
  if (stored.top_k) stored.top_k = std::clamp<int64_t>(*stored.top_k, 0, INT32_MAX);
  SamplingOptions options;
  std::vector<std::string> flags;
  const auto take = [&]<class Value>(std::string_view flag, const auto& from, Value& into) {
    if (!from) return;
    into = static_cast<Value>(*from);
    flags.push_back(fmt::format("-{} {}", flag, into));
  };
  take("temp", stored.temperature, options.temperature);
  take("topp", stored.top_p, options.top_p);
  take("topk", stored.top_k, options.top_k);
  take("minp", stored.min_p, options.min_p);
  take("repeat", stored.repeat_penalty, options.repeat);

  if (!flags.empty()) {
    model.log().detail(fmt::format("stored sampling: {}{}", fmt::join(flags, " "),
                                   use_stored ? "" : " (unused without -sampling model)"));
  } else if (use_stored) {
    model.log().notice("the model stores no sampling settings, so the defaults apply");
  }
  if (!use_stored) return {};
  try {
    validate(options);
  } catch (const Error& error) {
    fail("the sampling settings stored with {} cannot be used: {}; leave out -sampling model",
         model.checkpoint().path().string(), error.what());
  }
  return options;
}

std::string describe_sampling(const SamplingOptions& options) {
  return fmt::format(
      "-temp {} -topp {} -topk {} -minp {} -repeat {} -repeat-last {} -frequency {} -presence {}",
      options.temperature, options.top_p, options.top_k, options.min_p, options.repeat,
      options.repeat_last, options.frequency, options.presence);
}

}  // namespace tensai
