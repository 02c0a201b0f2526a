#include "host/server/protocols/unsupported_fields.hpp"

#include "host/server/http/api_error.hpp"

namespace tensai {
namespace {

struct Unsupported {
  std::string_view key;
  double idle = 0;  // the number that turns it off, as zero and anything empty do
};

constexpr Unsupported kUnsupported[] = {
    {"guided_json"},
    {"guided_regex"},
    {"guided_choice"},
    {"guided_grammar"},
    {"regex"},
    {"structured_outputs"},
    {"bad_words"},
    {"stop_token_ids"},
    {"allowed_token_ids"},
    {"mirostat"},
    {"typical_p", 1},
    {"tfs_z", 1},
    {"top_a"},
    {"top_n_sigma", -1},
    {"dry_multiplier"},
    {"xtc_probability"},
    {"dynatemp_range"},
    {"use_beam_search"},
    {"lora"},
    {"chat_template"},
    {"truncate_prompt_tokens"},
    {"audio"},
    {"web_search_options"},
};

}  // namespace

void refuse_unsupported_fields(const Field& body) {
  for (const auto& [key, idle] : kUnsupported) {
    const Field field = body[key];
    if (!field.value().truthy() || (field.value().is_number() && field.number() == idle)) continue;
    refuse({.param = field.path()}, "{}: this is not supported, and would change the answer", key);
  }
}

}  // namespace tensai
