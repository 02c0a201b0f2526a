// Jinja's tests: `value is name`.

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/operators.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/strings.hpp"

namespace tensai::jinja {
namespace {

using Subject = const Value&;

bool is_large(Subject value) { return value.as<LargeInteger>() != nullptr; }

bool leaves(Subject value, const Value& divisor, int remainder) {
  return equal(find_operator("%")(value, divisor), remainder);
}

bool is_same(Subject left, Subject right) {
  if (left.kind() != right.kind()) return false;
  if (left.is_list()) return &left.list() == &right.list();
  return left.is_dict() ? &left.dict() == &right.dict() : equal(left, right);
}

// It has a letter with case, and none of the other case.
template <Case Own, Case Other>
bool is_in_case(Subject value) {
  const Text text = to_text(value);
  return change_case(text, Own).view() == text.view() &&
         change_case(text, Other).view() != text.view();
}

constexpr std::pair<std::string_view, bool (*)(Subject)> kProperties[] = {
    {"lower", is_in_case<Case::kLower, Case::kUpper>},
    {"upper", is_in_case<Case::kUpper, Case::kLower>},
    {"defined", [](Subject value) { return !value.is_undefined(); }},
    {"undefined", [](Subject value) { return value.is_undefined(); }},
    {"none", [](Subject value) { return value.is_none(); }},
    {"string", [](Subject value) { return value.is_text(); }},
    {"mapping", [](Subject value) { return value.is_dict(); }},
    {"iterable", is_iterable},
    {"sequence",
     [](Subject value) {
       return is_iterable(value) && !value.is(Flavor::kView) && !value.is(Flavor::kGenerator);
     }},
    {"boolean", [](Subject value) { return value.is_bool(); }},
    {"true", [](Subject value) { return is_same(value, true); }},
    {"false", [](Subject value) { return is_same(value, false); }},
    {"number", [](Subject value) { return value.is_number() || is_large(value); }},
    {"integer",
     [](Subject value) { return value.kind() == Value::Kind::kInteger || is_large(value); }},
    {"float", [](Subject value) { return value.kind() == Value::Kind::kFloat; }},
    {"even", [](Subject value) { return leaves(value, 2, 0); }},
    {"odd", [](Subject value) { return leaves(value, 2, 1); }},
};

// Each comparison is a test under its own spelling and under these names.
constexpr std::pair<std::string_view, std::string_view> kComparisonTests[] = {
    {"equalto", "=="}, {"eq", "=="}, {"ne", "!="},         {"lt", "<"},  {"lessthan", "<"},
    {"le", "<="},      {"gt", ">"},  {"greaterthan", ">"}, {"ge", ">="}, {"in", "in"},
};

}  // namespace

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  for (const auto& [property, holds] : kProperties) {
    if (property != name) continue;
    arguments.expect_none();
    return holds(value);
  }
  for (const auto& [alias, spelling] : kComparisonTests) {
    if (name != alias && name != spelling) continue;
    return find_operator(spelling)(value, arguments.only("other")).truthy();
  }
  if (name == "sameas") return is_same(value, arguments.only("other"));
  if (name == "divisibleby") return leaves(value, arguments.only("num"), 0);
  fail("the test '{}' is not supported", name);
}

}  // namespace tensai::jinja
