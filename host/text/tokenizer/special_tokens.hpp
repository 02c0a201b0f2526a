// What the files beside a tokenizer.json say about special tokens.
#pragma once

#include <map>

#include "host/text/tokenizer/definition.hpp"

namespace tensai::tokenizer {

using AddedById = std::map<int64_t, AddedToken>;

// tokenizer_config.json may add tokens that tokenizer.json lacks, and it overrides the others.
AddedById configured_added_tokens(const SettingsFile& tokenizer_config);

// Sets the BOS, the EOS, the end tokens and the suppressed ones.
void read_special_tokens(const Checkpoint& checkpoint, const SettingsFile& tokenizer_config,
                         Definition& definition);

}  // namespace tensai::tokenizer
