#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <string_view>

#include "host/core/support/marked_text.hpp"
#include "host/text/jinja/budget.hpp"
#include "host/text/jinja/value.hpp"

namespace tensai::jinja {

struct Program;

// A parsed Jinja template, with the settings and extras that Hugging Face gives chat templates.
// Several threads may render it at once. Errors start with the origin and line; those for passing
// a limit of sandbox.hpp are LimitErrors.
class Template {
 public:
  Template(std::string_view source, std::string origin);

  // `now` is the time that strftime_now shows.
  MarkedText render(const Dict& variables, std::time_t now, Budget budget = {}) const;

 private:
  std::string origin_;
  std::shared_ptr<const Program> program_;
};

}  // namespace tensai::jinja
