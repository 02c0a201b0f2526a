#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "host/text/constraint/effort.hpp"

namespace tensai {

using SchemaJson = nlohmann::ordered_json;

// Finds what a `$ref` points to. It is a URI, relative to the nearest `$id` around it.
class References {
 public:
  // Both must outlive it.
  References(const SchemaJson& root, Effort& effort);

  // `reference` is the keyword's value, in its place within the root. Fails if it points outside
  // the schema, or to nothing.
  const SchemaJson& resolve(const SchemaJson& reference) const;
  // Of a `$dynamicRef` or a `$recursiveRef`, which the schemas on the way to it may redirect. `way`
  // has the outermost first.
  const SchemaJson& resolve(const SchemaJson& reference,
                            std::span<const SchemaJson* const> way) const;

 private:
  void gather(const SchemaJson& part, const std::string* base);
  const SchemaJson* find(const std::string& uri) const;

  Effort& effort_;
  std::map<std::string, const SchemaJson*> named_;         // by URI, with `#` before an anchor
  std::map<const SchemaJson*, const std::string*> bases_;  // of references and objects
};

}  // namespace tensai
