#include "host/text/jinja/arguments.hpp"

#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {

std::vector<const Value*> Arguments::match(std::span<const std::string_view> names) const {
  if (positional.size() > names.size()) {
    fail("expected at most {} arguments, found {}", names.size(), positional.size());
  }
  Sandbox::step(names.size() * (1 + keywords.size()));
  std::vector<const Value*> given(names.size());
  for (size_t i = 0; i < positional.size(); ++i) given[i] = &positional[i];
  for (const auto& [key, value] : keywords) {
    const std::string_view name = key.text().view();
    const size_t i = std::ranges::find(names, name) - names.begin();
    if (i == names.size()) fail("there is no parameter '{}'", name);
    if (given[i] != nullptr) fail("argument '{}' is given twice", name);
    given[i] = &value;
  }
  return given;
}

void Arguments::bind(std::span<const Parameter> parameters, std::span<Value> values) const {
  std::vector<std::string_view> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  const std::vector<const Value*> given = match(names);
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr && !parameters[i].fallback) fail("argument '{}' is missing", names[i]);
    values[i] = given[i] != nullptr ? *given[i] : *parameters[i].fallback;
  }
}

const Value& Arguments::at(size_t index) const {
  if (index >= positional.size()) fail("argument {} is missing", index + 1);
  return positional[index];
}

Arguments Arguments::after(size_t count) const {
  Sandbox::step(positional.size() + keywords.size());
  const auto rest = std::span(positional).subspan(std::min(count, positional.size()));
  return {.positional = {rest.begin(), rest.end()}, .keywords = keywords};
}

}  // namespace tensai::jinja
