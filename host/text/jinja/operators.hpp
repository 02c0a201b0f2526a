#pragma once

#include "host/text/jinja/value.hpp"

// Python's operators. Each throws an Error where Python raises one.
namespace tensai::jinja {

using BinaryOperator = Value (*)(const Value& left, const Value& right);

// By its spelling in a template, such as "//" or "not in"; null if there is none.
BinaryOperator find_operator(std::string_view spelling);

bool equal(const Value& left, const Value& right);
bool less(const Value& left, const Value& right);
bool contains(const Value& container, const Value& item);
Value add(const Value& left, const Value& right);
Value negate(const Value& value);

}  // namespace tensai::jinja
