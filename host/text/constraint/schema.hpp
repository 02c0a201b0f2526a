// Reads a JSON Schema: its references, its combinations and the types that it allows.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "host/text/constraint/references.hpp"
#include "host/text/constraint/searcher.hpp"

namespace tensai {

using Types = unsigned;
constexpr Types kNullType = 1;
constexpr Types kBooleanType = 2;
constexpr Types kIntegerType = 4;
constexpr Types kFractionType = 8;
constexpr Types kStringType = 16;
constexpr Types kArrayType = 32;
constexpr Types kObjectType = 64;
constexpr Types kAnyType = 127;

Types type_of(const SchemaJson& value);
// Of a name under "type".
Types named_type(const SchemaJson& name);
// What one schema asks of an array's item. Null if nothing.
const SchemaJson* item_schema(const SchemaJson& schema, size_t index);

// All that applies to one value, with $ref and allOf followed.
struct Demands {
  std::vector<const SchemaJson*> schemas;  // objects, each of which must hold
  std::vector<const SchemaJson*> choices;  // lists from anyOf and oneOf, yet to be chosen from
  bool impossible = false;
  Effort* effort = nullptr;  // which each look at the schemas is charged to

  auto operator<=>(const Demands&) const = default;

  // What each of the schemas gives for a keyword. Fails if that is not of these types.
  std::vector<const SchemaJson*> values(const char* keyword, Types types = kAnyType) const;
  // The values that every enum and const allows. Empty too if there are none of those.
  std::vector<const SchemaJson*> constants() const;
  bool has_constants() const;
  // What the schemas allow, leaving the choices aside.
  Types own_types() const;
};

// Its errors do not name the schema: the caller adds that.
class Schema {
 public:
  // Fails for text that is not JSON or is past a limit. `effort` must outlive it.
  Schema(std::string_view json, Effort& effort);
  ~Schema();

  const SchemaJson& json() const { return *root_; }
  Effort& effort() const { return effort_; }
  const References& references() const { return references_; }
  bool matches(const std::string& pattern, std::string_view text) const {
    return searcher_.finds(pattern, text, effort_);
  }
  // What one schema asks of the member with this name.
  std::vector<const SchemaJson*> property_schemas(const SchemaJson& schema,
                                                  const std::string& name) const;

  Demands root() const { return with({}, *root_); }
  Demands with(Demands demands, const SchemaJson& schema) const;
  Demands with_all(const std::vector<const SchemaJson*>& schemas) const;
  Demands property(const Demands& object, const std::string& name) const;
  Demands item(const Demands& array, size_t index) const;
  Types types(const Demands& demands) { return types(demands, 0); }

 private:
  Demands alone(const SchemaJson& schema) const { return {{&schema}, {}, false, &effort_}; }
  Types types(const Demands& demands, int depth);

  std::unique_ptr<const SchemaJson> root_;
  std::map<const SchemaJson*, Types> choice_types_;
  References references_;
  mutable Searcher searcher_;
  Effort& effort_;
};

}  // namespace tensai
