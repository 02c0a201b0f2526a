#pragma once

#include "host/text/jinja/value.hpp"

// Ways into a value. What is absent is undefined; looking into undefined is an error.
namespace tensai::jinja {

// `value.name`: a method if there is one, else an item.
Value attribute(const Value& value, const Text& name);
// `value[key]`: an item if there is one, else a method.
Value item(const Value& value, const Value& key);
// `value[start:stop:step]`, with none for a part left out.
Value slice(const Value& value, const Value& start, const Value& stop, const Value& step);

bool is_iterable(const Value& value);
// What a loop visits: items, keys or characters.
Items elements(const Value& value);
// A mapping's (key, value) tuples.
std::vector<Value> pairs(const Dict& dict);
size_t length(const Value& value);

}  // namespace tensai::jinja
