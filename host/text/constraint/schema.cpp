#include "host/text/constraint/schema.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "host/core/support/fail.hpp"
#include "host/core/support/json_error.hpp"

namespace tensai {
namespace {

constexpr size_t kMaxBytes = 1 << 20;
constexpr size_t kMaxDepth = 100;
constexpr size_t kMaxKeys = 1000;
constexpr size_t kMaxCombined = 64;
constexpr int kMaxChoiceDepth = 32;

// Before parsing, which takes quadratic time in an object's keys.
void check_limits(std::string_view json) {
  if (json.size() > kMaxBytes) fail("it has {} bytes, and the limit is {}", json.size(), kMaxBytes);
  std::vector<size_t> keys;  // so far, in each open object or array
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char byte = json[i];
    if (byte == '\\') ++i;
    if (byte == '"') in_string = !in_string;
    if (in_string) continue;
    if (byte == '{' || byte == '[') keys.push_back(0);
    if (keys.empty()) continue;
    if (keys.size() > kMaxDepth) fail("it is nested more than {} deep", kMaxDepth);
    if (byte == ':' && ++keys.back() > kMaxKeys) fail("an object has over {} keys", kMaxKeys);
    if (byte == '}' || byte == ']') keys.pop_back();
  }
}

// Such a schema adds nothing of its own, and leaving it out lets its users share their rules.
bool only_points_on(const SchemaJson& schema) {
  constexpr std::string_view kNeutral[] = {"$ref",  "allOf",       "anyOf",
                                           "title", "description", "default"};
  return std::ranges::all_of(schema.get_ref<const SchemaJson::object_t&>(), [&](const auto& entry) {
    return std::ranges::count(kNeutral, entry.first) != 0;
  });
}

void add_once(std::vector<const SchemaJson*>& list, const SchemaJson* item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
  if (list.size() > kMaxCombined) fail("over {} schemas apply to one value", kMaxCombined);
}

void keep_common(std::vector<const SchemaJson*>& values,
                 const std::vector<const SchemaJson*>& others, Effort& effort) {
  std::set<std::string> texts;
  const auto text = [&](const SchemaJson* value) {
    std::string json = value->is_number() ? SchemaJson(value->get<double>()).dump() : value->dump();
    effort.spend(10 + json.size() / 4);
    return json;
  };
  for (const SchemaJson* other : others) texts.insert(text(other));
  std::erase_if(values, [&](const SchemaJson* value) { return !texts.contains(text(value)); });
}

// Whether any of an object's keys says something about a value.
bool has_constraining_keyword(const SchemaJson& object) {
  constexpr std::string_view kKeywords[] = {"$ref",
                                            "enum",
                                            "const",
                                            "anyOf",
                                            "oneOf",
                                            "allOf",
                                            "not",
                                            "if",
                                            "properties",
                                            "required",
                                            "additionalProperties",
                                            "patternProperties",
                                            "items",
                                            "prefixItems",
                                            "pattern"};
  const auto type = object.find("type");
  const bool names_wrapper =
      type != object.end() && (*type == "json_schema" || *type == "function");
  return (type != object.end() && !names_wrapper) ||
         std::ranges::any_of(kKeywords, [&](auto keyword) { return object.contains(keyword); });
}

// People save a schema with what an API wants around it, such as {"name": ..., "schema": ...}. Read
// as it stands, that would allow any value.
SchemaJson unwrapped(SchemaJson json) {
  if (!json.is_object() || has_constraining_keyword(json)) return json;
  for (const char* key : {"response_format", "format", "json_schema", "function", "schema",
                          "parameters", "input_schema", "inputSchema"}) {
    const auto inner = json.find(key);
    if (inner != json.end() && inner->is_object()) return unwrapped(std::move(*inner));
  }
  return json;
}

std::unique_ptr<const SchemaJson> parsed(std::string_view json) {
  check_limits(json);
  try {
    return std::make_unique<SchemaJson>(unwrapped(SchemaJson::parse(json)));
  } catch (const SchemaJson::exception& error) {
    fail("it is not JSON: {:.200}", json_problem(error));
  }
}

// What it takes to go through a keyword's value once.
size_t steps_for(const SchemaJson& value) {
  if (value.is_string()) return value.get_ref<const std::string&>().size() / 4;
  return value.is_array() ? value.size() : value.size() / 4;
}

}  // namespace

Types named_type(const SchemaJson& name) {
  constexpr std::pair<const char*, Types> kNames[] = {
      {"null", kNullType},       {"boolean", kBooleanType},
      {"integer", kIntegerType}, {"number", kIntegerType | kFractionType},
      {"string", kStringType},   {"array", kArrayType},
      {"object", kObjectType}};
  for (const auto& [known, types] : kNames) {
    if (name.is_string() && name.get_ref<const std::string&>() == known) return types;
  }
  fail("\"type\" is {:.60}, but must be null, boolean, integer, number, string, array or object",
       name.dump());
}

// Before 2020, a tuple's places were a list under "items" and the rest was "additionalItems".
const SchemaJson* item_schema(const SchemaJson& schema, size_t index) {
  const bool is_old = schema.contains("items") && schema.at("items").is_array();
  const auto places = schema.find(is_old ? "items" : "prefixItems");
  const auto rest = schema.find(is_old ? "additionalItems" : "items");
  if (places != schema.end() && places->is_array() && index < places->size()) {
    return &(*places)[index];
  }
  return rest != schema.end() ? &*rest : nullptr;
}

Types type_of(const SchemaJson& value) {
  if (value.is_number()) {
    return std::trunc(value.get<double>()) == value.get<double>() ? kIntegerType : kFractionType;
  }
  return named_type(value.type_name());
}

std::vector<const SchemaJson*> Demands::values(const char* keyword, Types types) const {
  std::vector<const SchemaJson*> found;
  for (const SchemaJson* schema : schemas) {
    effort->spend(1 + steps_for(*schema));
    const auto entry = schema->find(keyword);
    if (entry == schema->end()) continue;
    effort->spend(steps_for(*entry));
    if ((type_of(*entry) & types) == 0) fail("\"{}\" can't be {:.60}", keyword, entry->dump());
    found.push_back(&*entry);
  }
  return found;
}

bool Demands::has_constants() const { return !values("const").empty() || !values("enum").empty(); }

std::vector<const SchemaJson*> Demands::constants() const {
  std::vector<std::vector<const SchemaJson*>> lists;
  for (const SchemaJson* value : values("const")) lists.push_back({value});
  for (const SchemaJson* list : values("enum", kArrayType)) {
    lists.emplace_back();
    for (const SchemaJson& value : *list) lists.back().push_back(&value);
  }
  if (lists.empty()) return {};
  for (size_t i = 1; i < lists.size(); ++i) keep_common(lists[0], lists[i], *effort);
  return std::move(lists[0]);
}

Types Demands::own_types() const {
  Types types = impossible ? 0 : kAnyType;
  for (const SchemaJson* names : values("type", kStringType | kArrayType)) {
    Types named = 0;
    for (const SchemaJson& name : *names) named |= named_type(name);  // a string iterates as itself
    types &= named;
  }
  if (!has_constants()) return types;
  Types present = 0;
  for (const SchemaJson* value : constants()) present |= type_of(*value);
  return types & present;
}

Schema::Schema(std::string_view json, Effort& effort)
    : root_(parsed(json)), references_(*root_, effort), effort_(effort) {}

Schema::~Schema() = default;

Demands Schema::with(Demands demands, const SchemaJson& schema) const {
  demands.effort = &effort_;
  std::vector<const SchemaJson*> reached = {&schema};
  for (size_t next = 0; next < reached.size(); ++next) {
    effort_.spend(4);
    const SchemaJson& part = *reached[next];
    if (part.is_boolean()) {
      demands.impossible |= !part.get<bool>();
      continue;
    }
    if (!part.is_object()) fail("a schema must be an object or a boolean, not {:.60}", part.dump());
    if (!only_points_on(part)) add_once(demands.schemas, &part);
    const Demands own = alone(part);
    for (const auto* reference : own.values("$ref", kStringType)) {
      add_once(reached, &references_.resolve(*reference));
    }
    for (const auto* list : own.values("allOf", kArrayType)) {
      for (const SchemaJson& member : *list) add_once(reached, &member);
    }
    for (const char* keyword : {"anyOf", "oneOf"}) {
      for (const auto* list : own.values(keyword, kArrayType)) add_once(demands.choices, list);
    }
  }
  return demands;
}

Demands Schema::with_all(const std::vector<const SchemaJson*>& schemas) const {
  Demands demands{.effort = &effort_};
  for (const SchemaJson* schema : schemas) demands = with(std::move(demands), *schema);
  return demands;
}

std::vector<const SchemaJson*> Schema::property_schemas(const SchemaJson& schema,
                                                        const std::string& name) const {
  std::vector<const SchemaJson*> found;
  for (const SchemaJson* declared : alone(schema).values("properties", kObjectType)) {
    if (declared->contains(name)) found.push_back(&declared->at(name));
  }
  for (const SchemaJson* patterns : alone(schema).values("patternProperties", kObjectType)) {
    for (const auto& pattern : patterns->items()) {
      if (matches(pattern.key(), name)) found.push_back(&pattern.value());
    }
  }
  if (found.empty() && schema.contains("additionalProperties")) {
    found.push_back(&schema.at("additionalProperties"));
  }
  return found;
}

Demands Schema::property(const Demands& object, const std::string& name) const {
  std::vector<const SchemaJson*> found;
  for (const SchemaJson* schema : object.schemas) {
    std::ranges::copy(property_schemas(*schema, name), std::back_inserter(found));
  }
  return with_all(found);
}

Demands Schema::item(const Demands& array, size_t index) const {
  std::vector<const SchemaJson*> found;
  for (const SchemaJson* schema : array.schemas) {
    effort_.spend(4 * steps_for(*schema));
    if (const SchemaJson* item = item_schema(*schema, index)) found.push_back(item);
  }
  return with_all(found);
}

Types Schema::types(const Demands& demands, int depth) {
  Types result = demands.own_types();
  if (depth == kMaxChoiceDepth) return result;
  for (const SchemaJson* list : demands.choices) {
    if (choice_types_.emplace(list, kAnyType).second) {
      Types any = 0;
      for (const SchemaJson& option : *list) any |= types(with({}, option), depth + 1);
      choice_types_[list] = any;
    }
    result &= choice_types_[list];
  }
  return result;
}

}  // namespace tensai
