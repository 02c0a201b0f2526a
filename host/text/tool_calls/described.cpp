// Conventions that can't be derived from a chat template, since it never prints a call.
#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/jinja/template.hpp"
#include "host/text/spellings/spellings.hpp"
#include "host/text/tool_calls/convention.hpp"
#include "host/text/tool_calls/input.hpp"

namespace tensai {
namespace {

std::string print_calls(const jinja::Template& printer, std::span<const ChatCall> calls) {
  std::vector<jinja::Value> list;
  for (const ChatCall& call : calls) {
    list.push_back(jinja::read_json(
        fmt::format(R"({{"name": "{}", "arguments": {}}})", call.name, call.arguments),
        jinja::Source::kTemplate));
  }
  jinja::Dict variables;
  variables.set("calls", std::move(list));
  return printer.render(variables, 0).text;
}

Convention convention_of(const Spellings::ToolCalls& entry) {
  const std::string origin =
      fmt::format("the template for {} in spellings.json", entry.mentions[0]);
  const jinja::Template printer(entry.source, origin);
  const std::vector<ChatCall> calls = sample_calls();
  const auto convention =
      derive_convention({print_calls(printer, {calls.data(), 1}), print_calls(printer, calls)});
  if (!convention) fail("{} prints calls in none of the known shapes", origin);
  return *convention;
}

}  // namespace

Convention declared_convention(const CallMarkers& markers) {
  using enum Convention::Shape;
  const std::string start = "{\"name\": \"\1\", \"arguments\": ";
  if (markers.in_list)
    return {object, markers.opener + '[', start, "}", ']' + markers.closer, ", "};
  return {object, "", markers.opener + start, '}' + markers.closer, "", ""};
}

std::optional<Convention> described_convention(std::string_view chat_template) {
  const auto has = [&](std::string_view marker) { return mentions(chat_template, marker); };
  for (const Spellings::ToolCalls& entry : known_spellings().tool_calls) {
    if (std::ranges::all_of(entry.mentions, has) && std::ranges::none_of(entry.unless, has)) {
      return convention_of(entry);
    }
  }
  return std::nullopt;
}

}  // namespace tensai
