#include "host/server/protocols/custom_tools.hpp"

#include "host/server/http/json.hpp"

namespace tensai {

ChatTool custom_tool(std::string name, std::string description, const Field& grammar) {
  if (grammar) description += "\n\nThe input must match this grammar:\n" + grammar.text();
  return {
      std::move(name), std::move(description),
      R"({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]})"};
}

std::string custom_arguments(const Field& input) { return dump({{"input", input.text()}}); }

std::string custom_input(const std::string& arguments) {
  Json parsed = Json::parse(arguments, nullptr, false);
  return parsed.is_object() && parsed["input"].is_string() ? parsed["input"].get<std::string>()
                                                           : arguments;
}

}  // namespace tensai
