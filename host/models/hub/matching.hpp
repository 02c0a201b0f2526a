// The spellings by which a model on this machine is known.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "host/models/hub/contents.hpp"

namespace tensai {

// Each accepts what the one before it does.
enum class Leniency {
  spelling,      // in any case, as a URL, with or without `:latest` and `.gguf`, or by quantization
  usual_choice,  // a repository stands for its usual quantization, if several are cached
  abbreviation,  // without its organization
};

// The first of the items that `name` fits best. Fails with a list if they are different models. The
// message holds no path.
std::optional<CachedItem> match_item(std::string_view name, std::span<const CachedItem> items,
                                     Leniency leniency);

// Fails with a list of what `name` could mean.
[[noreturn]] void fail_as_ambiguous(std::string_view name, std::span<const std::string> matches);

}  // namespace tensai
