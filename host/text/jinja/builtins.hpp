#pragma once

#include <ctime>
#include <span>
#include <string_view>

#include "host/text/jinja/arguments.hpp"

// What a template can use by name. Nothing here reaches files, processes or the environment.
namespace tensai::jinja {

// A filter, test or method.
struct Builtin {
  using Function = Value (*)(const Value& self, const Arguments& arguments);

  std::string_view name;
  Function function;
};

// Null if `table` has no such name.
inline Builtin::Function find_builtin(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return builtin.function;
  }
  return nullptr;
}

// Each throws an Error if there is none of that name.
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);

// The filters that take a collection.
std::span<const Builtin> collection_filters();

// A function that calls the method on `self`; undefined if there is no such method.
Value bind_method(const Value& self, std::string_view name);

// range, dict, namespace, raise_exception and strftime_now, which shows `now` in local time.
Dict global_functions(std::time_t now);

}  // namespace tensai::jinja
