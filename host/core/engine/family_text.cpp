#include "host/core/engine/family_text.hpp"

#include "host/core/support/fail.hpp"
#include "tensai/adopt.hpp"

namespace tensai {

void adopt_text_rules(Checkpoint& checkpoint, Registry& registry) {
  if (const Plugin* family = registry.find_family(checkpoint.architecture())) {
    checkpoint.set_text_rules(text_rules_of(*family));
  }
}

TextRules text_rules_of(const Plugin& family) {
  const void* table = family.entry->get_interface(TENSAI_TEXT_ID);
  if (table == nullptr) return {};
  TextRules rules = TextRules::from_abi(adopt(static_cast<const tensai_text_interface*>(table)));
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) fail("{}: {}", family.path.string(), what);
  };
  require(rules.pre_tokenizer.name.empty() == rules.pre_tokenizer.pattern.empty(),
          "a pre-tokenizer needs both a name and a pattern");
  require(rules.reasoning.opener.empty() == rules.reasoning.closer.empty(),
          "reasoning needs both an opener and a closer");
  require(!rules.tool_calls.opener.empty() || rules.tool_calls.closer.empty(),
          "tool calls need an opener");
  return rules;
}

}  // namespace tensai
