#include <algorithm>
#include <charconv>
#include <list>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/operators.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/strings.hpp"

namespace tensai::jinja {
namespace {

// Follows an `attribute` argument: an index, a path such as "function.name", or none for the value
// itself.
Value follow(Value value, const Value& path, const Value& fallback = nullptr) {
  Sandbox::step();
  if (path.is_none()) return value;
  for (Value& key : path.is_text() ? split(path.text(), Text("."), -1) : std::vector{path}) {
    if (key.is_text()) {
      const std::string_view name = key.text().view();
      uint32_t index = 0;
      const auto [end, error] = std::from_chars(name.begin(), name.end(), index);
      if (error == std::errc() && end == name.end()) key = index;
    }
    value = item(value, key);
    if (value.is_undefined() && !fallback.is_none()) value = fallback;
  }
  return value;
}

// A value beside what it is ordered by.
struct Keyed {
  Value key;
  Value value;
};

std::list<Keyed> with_keys(const Items& values, const Value& path, const Value& case_sensitive) {
  std::list<Keyed> keyed;
  for (const Value& value : values) {
    Value key = follow(value, path);
    if (key.is_text() && !case_sensitive.truthy()) key = change_case(key.text(), Case::kLower);
    keyed.push_back({std::move(key), value});
  }
  return keyed;
}

Value sorted(std::list<Keyed> keyed, const Value& reverse) {
  keyed.sort([&](const Keyed& left, const Keyed& right) {
    if (equal(left.key, right.key)) return false;
    return reverse.truthy() ? less(right.key, left.key) : less(left.key, right.key);
  });
  std::vector<Value> values(keyed.size());
  std::ranges::transform(keyed, values.begin(), &Keyed::value);
  return values;
}

Value sort(const Value& value, const Arguments& arguments) {
  const auto [reverse, case_sensitive, path] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", nullptr}});
  return sorted(with_keys(elements(value), path, case_sensitive), reverse);
}

Value dictsort(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] =
      arguments.bind({{"case_sensitive", false}, {"by", Text("key")}, {"reverse", false}});
  const bool by_value = by.text().view() == "value";
  if (!by_value && by.text().view() != "key") fail("dictsort sorts by 'key' or by 'value'");
  return sorted(with_keys(Items(pairs(value.dict())), by_value ? 1 : 0, case_sensitive), reverse);
}

std::list<Keyed> with_keys(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] =
      arguments.bind({{"case_sensitive", false}, {"attribute", nullptr}});
  return with_keys(elements(value), path, case_sensitive);
}

Value unique(const Value& value, const Arguments& arguments) {
  Dict seen;
  std::vector<Value> kept;
  for (const Keyed& keyed : with_keys(value, arguments)) {
    seen.set(keyed.key, nullptr);
    if (seen.size() > kept.size()) kept.push_back(keyed.value);
  }
  return {std::move(kept), Flavor::kGenerator};
}

template <bool Greatest>
Value extreme(const Value& value, const Arguments& arguments) {
  const std::list<Keyed> keyed = with_keys(value, arguments);
  const auto found = Greatest ? std::ranges::max_element(keyed, less, &Keyed::key)
                              : std::ranges::min_element(keyed, less, &Keyed::key);
  return found == keyed.end() ? Value() : found->value;
}

Value sum(const Value& value, const Arguments& arguments) {
  auto [path, total] = arguments.bind({{"attribute", nullptr}, {"start", 0}});
  for (const Value& element : elements(value)) total = add(total, follow(element, path));
  return total;
}

Value join_elements(const Value& value, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind({{"d", Text()}, {"attribute", nullptr}});
  std::vector<Value> parts;
  for (const Value& element : elements(value)) parts.emplace_back(to_text(follow(element, path)));
  return join(parts, to_text(separator));
}

// map and the select filters take anything false, none included, as empty.
Items elements_if_true(const Value& value) { return value.truthy() ? elements(value) : Items(); }

Value map(const Value& value, const Arguments& arguments) {
  std::vector<Value> results;
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind({{"attribute"}, {"default", nullptr}});
    for (const Value& element : elements_if_true(value)) {
      results.push_back(follow(element, path, fallback));
    }
  } else {
    const Arguments rest = arguments.after(1);
    for (const Value& element : elements_if_true(value)) {
      results.push_back(apply_filter(arguments.at(0).text().view(), element, rest));
    }
  }
  return {std::move(results), Flavor::kGenerator};
}

// `arguments` name a test and give its own arguments; without one, truth is the test.
Value keep_where(bool outcome, const Value& value, const Value& path, const Arguments& arguments) {
  const Arguments rest = arguments.after(1);
  std::vector<Value> kept;
  for (const Value& element : elements_if_true(value)) {
    const Value subject = follow(element, path);
    const bool passed = arguments.positional.empty()
                            ? subject.truthy()
                            : apply_test(arguments.at(0).text().view(), subject, rest);
    if (passed == outcome) kept.push_back(element);
  }
  return {std::move(kept), Flavor::kGenerator};
}

template <bool Outcome>
Value select(const Value& value, const Arguments& arguments) {
  return keep_where(Outcome, value, nullptr, arguments);
}

template <bool Outcome>
Value select_by_attribute(const Value& value, const Arguments& arguments) {
  return keep_where(Outcome, value, arguments.at(0), arguments.after(1));
}

Value count(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return length(value);
}

Value to_list(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return elements(value);
}

Value items(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return {value.is_undefined() ? std::vector<Value>() : pairs(value.dict()), Flavor::kGenerator};
}

template <int Index>
Value element_at(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return item(value.is_text() ? value : elements(value), Index);
}

Value reverse(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (value.is_text()) return slice(value, nullptr, nullptr, -1);
  return {elements(slice(elements(value), nullptr, nullptr, -1)), Flavor::kGenerator};
}

constexpr Builtin kCollectionFilters[] = {
    {"length", count},
    {"count", count},
    {"items", items},
    {"list", to_list},
    {"join", join_elements},
    {"first", element_at<0>},
    {"last", element_at<-1>},
    {"map", map},
    {"select", select<true>},
    {"reject", select<false>},
    {"selectattr", select_by_attribute<true>},
    {"rejectattr", select_by_attribute<false>},
    {"sort", sort},
    {"dictsort", dictsort},
    {"reverse", reverse},
    {"unique", unique},
    {"min", extreme<false>},
    {"max", extreme<true>},
    {"sum", sum},
};

}  // namespace

std::span<const Builtin> collection_filters() { return kCollectionFilters; }

}  // namespace tensai::jinja
