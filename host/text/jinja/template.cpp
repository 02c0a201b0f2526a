#include "host/text/jinja/template.hpp"

#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/evaluator.hpp"
#include "host/text/jinja/parser.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

// Gives `action` a line number to keep current, and adds it to any Error.
template <class Action>
auto locating_errors(const std::string& origin, Action action) {
  int line = 0;
  const auto locate = [&](const Error& error) {
    return origin + (line > 0 ? ", line " + std::to_string(line) : "") + ": " + error.what();
  };
  try {
    return action(line);
  } catch (const LimitError& error) {
    throw LimitError(locate(error));
  } catch (const Error& error) {
    throw Error(locate(error));
  }
}

}  // namespace

Template::Template(std::string_view source, std::string origin)
    : origin_(std::move(origin)),
      program_(locating_errors(origin_, [&](int& line) { return parse(source, line); })) {}

MarkedText Template::render(const Dict& variables, std::time_t now, Budget budget) const {
  Dict visible = global_functions(now);
  for (const auto& [name, value] : variables) visible.set(name, value);
  return locating_errors(origin_, [&](int& line) {
    const Sandbox sandbox(budget);
    return run(*program_, std::move(visible), line).marked();
  });
}

}  // namespace tensai::jinja
