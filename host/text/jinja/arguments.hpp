#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "host/text/jinja/value.hpp"

namespace tensai::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback;  // required if absent
};

struct Arguments {
  std::vector<Value> positional;
  Dict keywords;

  // The argument for each name, or null where none was given. Throws if any is left over.
  std::vector<const Value*> match(std::span<const std::string_view> names) const;

  // For structured bindings: auto [text, count] = arguments.bind({{"text"}, {"count", 1}});
  template <size_t Count>
  std::array<Value, Count> bind(const Parameter (&parameters)[Count]) const {
    std::array<Value, Count> values;
    bind(parameters, values);
    return values;
  }

  void expect_none() const { match({}); }
  // The only argument, which is required.
  Value only(std::string_view name) const { return bind({{name}})[0]; }
  // The positional argument at `index`, which is required.
  const Value& at(size_t index) const;
  // The same arguments less the first `count` positional ones.
  Arguments after(size_t count) const;

 private:
  void bind(std::span<const Parameter> parameters, std::span<Value> values) const;
};

}  // namespace tensai::jinja
