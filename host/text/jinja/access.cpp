#include "host/text/jinja/access.hpp"

#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/strings.hpp"
#include "host/text/jinja/unicode.hpp"

namespace tensai::jinja {
namespace {

bool is_indexable(const Value& value) {
  return value.is_list() && !value.is(Flavor::kView) && !value.is(Flavor::kGenerator);
}

Value named_item(const Value& value, const Text& name) {
  if (value.is_undefined()) fail("cannot read '{}' of {}", name.view(), value.describe());
  Value found;
  if (value.is_dict()) found = value.dict()[name.view()];
  if (value.is_object()) found = value.object().attribute(name.view());
  if (found.is_undefined()) return Undefined{name};
  return found;
}

Value indexed_item(const Value& value, int64_t index) {
  if (value.is_text()) {
    const Text& text = value.text();
    const size_t begin = offset_of_character(text.view(), index);
    if (begin == std::string_view::npos) return {};
    return text.between(begin, character_at(text.view(), begin).end);
  }
  if (!is_indexable(value)) return {};
  const Items& items = value.list().items();
  if (index < 0) index += std::ssize(items);
  return index >= 0 && index < std::ssize(items) ? items[index] : Value();
}

size_t byte_bound(const Text& text, const Value& bound, size_t fallback) {
  if (bound.is_none()) return fallback;
  const size_t offset = offset_of_character(text.view(), bound.integer());
  if (offset != std::string_view::npos) return offset;
  return bound.integer() < 0 ? 0 : text.size();
}

Items slice_items(const Items& items, const Value& start, const Value& stop, int64_t step) {
  const int64_t size = std::ssize(items);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto resolve = [&](const Value& bound, int64_t fallback) {
    if (bound.is_none()) return fallback;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t first = resolve(start, step > 0 ? lowest : highest);
  const int64_t last = resolve(stop, step > 0 ? highest : lowest);
  if (step == 1) return items.between(first, last);
  step = std::clamp(step, -size - 1, size + 1);
  std::vector<Value> picked;
  for (int64_t i = first; step > 0 ? i < last : i > last; i += step) picked.push_back(items[i]);
  return Items(std::move(picked));
}

}  // namespace

Value attribute(const Value& value, const Text& name) {
  Value method = bind_method(value, name.view());
  return method.is_undefined() ? named_item(value, name) : method;
}

Value item(const Value& value, const Value& key) {
  if (key.is_text()) {
    Value found = named_item(value, key.text());
    return found.is_undefined() ? attribute(value, key.text()) : found;
  }
  if (value.is_undefined()) fail("cannot read an item of {}", value.describe());
  if (value.is_dict()) {
    const Value* found = value.dict().find(key);
    return found != nullptr ? *found : Value();
  }
  return key.is_integer() ? indexed_item(value, key.integer()) : Value();
}

Value slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  const int64_t stride = step.is_none() ? 1 : step.integer();
  if (stride == 0) fail("a slice's step cannot be zero");
  if (is_indexable(value)) {
    return {slice_items(value.list().items(), start, stop, stride), value.list().flavor()};
  }
  if (!value.is_text()) value.fail_expecting("a list or string to slice");
  const Text& text = value.text();
  if (stride != 1) return join(slice_items(elements(value), start, stop, stride), {});
  return text.between(byte_bound(text, start, 0), byte_bound(text, stop, text.size()));
}

bool is_iterable(const Value& value) {
  return value.is_list() || value.is_dict() || value.is_text() || value.is_undefined();
}

Items elements(const Value& value) {
  if (!is_iterable(value)) value.fail_expecting("something to iterate over");
  if (value.is_list()) return value.list().items();
  if (value.is_text()) return Items(characters(value.text()));
  if (value.is_undefined()) return {};
  std::vector<Value> keys;
  for (const Dict::Entry& entry : value.dict()) keys.push_back(entry.key);
  return Items(std::move(keys));
}

std::vector<Value> pairs(const Dict& dict) {
  std::vector<Value> tuples;
  for (const auto& [key, value] : dict)
    tuples.emplace_back(std::vector{key, value}, Flavor::kTuple);
  return tuples;
}

size_t length(const Value& value) {
  if (!is_iterable(value) || value.is(Flavor::kGenerator)) {
    value.fail_expecting("something with a length");
  }
  if (value.is_text()) return count_characters(value.text().view());
  return value.is_dict() ? value.dict().size() : elements(value).size();
}

}  // namespace tensai::jinja
