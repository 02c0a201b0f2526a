// A call's JSON between the markers that a family declares, or a JSON list of all calls there.
#include <mutex>
#include <tuple>

#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

std::vector<Sign> declared_signs(const CallMarkers& markers) {
  std::vector<Sign> signs;
  if (markers.in_list) {
    for (const char* start : {"[", " [", "\n["})
      signs.push_back({markers.opener + start, marked_json_call});
    signs.push_back({",", marked_json_call, Sign::Where::after_call});
    signs.push_back({"]", nullptr, Sign::Where::after_call});
  }
  signs.push_back({markers.opener, marked_json_call});
  if (!markers.closer.empty()) signs.push_back({markers.closer, nullptr, Sign::Where::after_call});
  return signs;
}

// The convention is made of views of the rest.
struct Declared {
  explicit Declared(CallMarkers own) : markers(std::move(own)) {}

  CallMarkers markers;
  std::string list_start = markers.opener + "[";
  std::string list_end = "]" + markers.closer;
  Convention convention{
      .marker = markers.opener,
      .signs = [this](const Declarations& /*tools*/) { return declared_signs(markers); },
      .call_rule =
          [this](Rules& rules, std::string_view name, Rule arguments) {
            const Rule call = json_call_rule(rules, name, arguments, "arguments");
            if (markers.in_list) return call;
            return rules.sequence(
                {rules.markup(markers.opener), call, rules.markup(markers.closer)});
          },
      .before_calls = markers.in_list ? list_start : std::string_view(),
      .between_calls = markers.in_list ? ", " : "",
      .after_calls = markers.in_list ? list_end : std::string_view()};
};

}  // namespace

const Convention& declared_convention(const CallMarkers& markers) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string, std::string, bool>, std::unique_ptr<Declared>> known;
  const std::lock_guard lock(mutex);
  auto& declared = known[{markers.opener, markers.closer, markers.in_list}];
  if (!declared) declared = std::make_unique<Declared>(markers);
  return declared->convention;
}

}  // namespace tensai
