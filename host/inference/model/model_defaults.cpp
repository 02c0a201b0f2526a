#include "host/inference/model/model_defaults.hpp"

#include <nlohmann/json.hpp>

#include "host/core/support/fail.hpp"
#include "host/models/catalog/catalog.hpp"

namespace tensai {
namespace {

// Ollama's parameters of one model. Those that nobody asks for are about its own runner.
class Parameters {
 public:
  explicit Parameters(const LocalModel& model)
      : name_(model.name), values_(nlohmann::json::parse(model.parameters, nullptr, false)) {}

  std::optional<double> number(const char* key) const {
    if (!has(key)) return std::nullopt;
    if (!values_[key].is_number()) refuse(key, "a number");
    return values_[key].get<double>();
  }

  std::optional<int> whole_number(const char* key) const {
    const std::optional<double> value = number(key);
    if (value && std::abs(*value) > INT32_MAX) refuse(key, "smaller");
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  }

  std::vector<std::string> strings(const char* key) const {
    if (!has(key)) return {};
    if (!std::ranges::all_of(values_[key], &nlohmann::json::is_string)) {
      refuse(key, "a list of strings");
    }
    return {values_[key].begin(), values_[key].end()};
  }

 private:
  bool has(const char* key) const { return values_.contains(key) && !values_[key].is_null(); }

  [[noreturn]] void refuse(const char* key, const char* expected) const {
    fail("the parameter {} of {} should be {}", key, name_, expected);
  }

  std::string name_;
  nlohmann::json values_;
};

bool runs_projector(const ModelOptions& options, const LocalModel& model) {
  const auto test = [&](Registry& registry) { return has_usable_projector(model, registry); };
  if (options.runtime) return options.runtime->with_registry(test);
  Registry registry(plugin_folders(options.plugin_folders), host_services());
  return test(registry);
}

}  // namespace

ModelOptions with_companions(ModelOptions options, const LocalModel& model) {
  options.reference = model.path;
  if (options.mmproj.empty() && !model.projector.empty() && runs_projector(options, model)) {
    options.mmproj = model.projector;
  }
  if (options.adapters.empty() && !model.adapter.empty()) options.adapters = {{model.adapter}};
  const int context = Parameters(model).whole_number("num_ctx").value_or(0);
  if (options.plan.context == 0 && context > 0) options.plan.context = context;
  return options;
}

ReplyOptions with_parameters(ReplyOptions options, const LocalModel& model) {
  const Parameters stored(model);
  SamplingOptions& sampling = options.sampling;
  for (const auto& [key, into] : {std::pair{"temperature", &sampling.temperature},
                                  {"top_p", &sampling.top_p},
                                  {"min_p", &sampling.min_p},
                                  {"repeat_penalty", &sampling.repeat},
                                  {"frequency_penalty", &sampling.frequency},
                                  {"presence_penalty", &sampling.presence}}) {
    if (const auto value = stored.number(key)) *into = static_cast<float>(*value);
  }
  // Ollama turns each of these off with a negative number.
  sampling.top_k = std::max(stored.whole_number("top_k").value_or(sampling.top_k), 0);
  if (const int seed = stored.whole_number("seed").value_or(-1); seed >= 0) sampling.seed = seed;
  if (const int most = stored.whole_number("num_predict").value_or(-1); most > 0) {
    options.max_tokens = most;
  }
  sampling.repeat_last = stored.whole_number("repeat_last_n").value_or(sampling.repeat_last);
  if (auto stop = stored.strings("stop"); !stop.empty()) options.stop = std::move(stop);
  std::erase(options.stop, "");
  try {
    validate(sampling);
  } catch (const Error& error) {
    fail("the parameters of {} cannot be used: {}", model.name, error.what());
  }
  return options;
}

}  // namespace tensai
