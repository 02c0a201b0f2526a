// A JSON Schema, a byte 1, and what a model would like to answer.
#include <nlohmann/json.hpp>

#include "tests/constraint/steering.hpp"

namespace tensai::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> all{
      "{}\1[{\"a\\ud83d\\ude00\": -1.5e3}, null]",
      R"({"type": "string", "pattern": "^[^a-y\"\\d]{2,40}$|(?:\\S\\.|[ぁ-\\u3093])+", "maxLength": 9})",
      R"({"enum": ["a", "ab", 1.5, null, [1, {"k": "v"}]], "allOf": [{"const": "a"}, true]})",
      R"({"oneOf": [{"type": "null"}, {"type": "number", "minimum": -2, "exclusiveMinimum": true}]})",
      R"({"items": [{"$ref": "#/d/a%20b"}], "additionalItems": false, "d": {"a b": {"not": {}}}})",
      R"({"anyOf": [{"items": {"$ref": "#"}, "maxItems": 2}, {"propertyNames": {"format": "email"}}]})"};
  const auto cases =
      nlohmann::ordered_json::parse(test::read_file(test::source_path("constraint/schemas.json")));
  for (const auto& one : cases) all.push_back(one["schema"].dump() + '\1' + one["instance"].dump());
  return all;
}

void exercise(std::string_view input) {
  const std::string_view schema = input.substr(0, input.find('\1'));
  const std::string_view wish = input.substr(std::min(schema.size() + 1, input.size()));
  const Reply reply = test::steer(Grammar::from_schema(schema), "", wish);
  require(reply.finish() != Finish::end_token || nlohmann::json::accept(reply.text().answer),
          "an answer that may end is JSON");
  try {
    Grammar::from_schema(schema, {.strict = true});
  } catch (const Error& error) {
    require(std::string_view(error.what()).starts_with("the schema"), "a refusal names the schema");
  }
}

}  // namespace tensai::fuzz
