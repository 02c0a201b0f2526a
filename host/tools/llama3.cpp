// {"name": "f", "parameters": {"k": "v"}}, perhaps after <|python_tag|>
#include "host/tools/json_call.hpp"

namespace tensai {
namespace {

bool recognizes(std::string_view source) {
  return mentions(source, "<|start_header_id|>") && mentions(source, R"("parameters": )");
}

std::vector<Sign> signs(const Declarations& tools) {
  return {{"<|python_tag|>", marked_json_call},
          {";", nullptr, Sign::Where::after_call},
          {.text = "{",
           .reader = [&] { return unmarked_json_call(tools); },
           .where = Sign::Where::first,
           .is_part_of_call = true}};
}

Rule call_rule(Rules& rules, std::string_view name, Rule arguments) {
  return json_call_rule(rules, name, arguments, "parameters");
}

}  // namespace

const Convention kLlama3{.recognizes = recognizes,
                         .marker = "<|python_tag|>",
                         .signs = signs,
                         .start = Convention::Start::bare_json,
                         .call_rule = call_rule};

}  // namespace tensai
