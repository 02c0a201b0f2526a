#pragma once

#include "host/core/checkpoint/checkpoint.hpp"
#include "registry/registry.hpp"

namespace tensai {

// Gives a checkpoint the text rules of its family. It gets none if no plugin runs it, since a
// tokenizer is of use without one.
void adopt_text_rules(Checkpoint& checkpoint, Registry& registry);

// Of an opened family. Fails for rules that are only half stated.
TextRules text_rules_of(const Plugin& family);

}  // namespace tensai
