#include "host/text/constraint/searcher.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

// The first three bring it close to JavaScript's dialect. The last lets each step be counted.
constexpr uint32_t kOptions = PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                              PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
constexpr size_t kMaxSearchSteps = 2'000'000;

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

PCRE2_SPTR bytes_in(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

int count_step(pcre2_callout_block* /*block*/, void* steps) {
  return ++*static_cast<size_t*>(steps) > kMaxSearchSteps ? PCRE2_ERROR_CALLOUT : 0;
}

// Null if it is malformed at `offset`.
Owned<pcre2_code> compile(std::string_view expression, size_t& offset) {
  int error = 0;
  return {
      pcre2_compile(bytes_in(expression), expression.size(), kOptions, &error, &offset, nullptr),
      pcre2_code_free};
}

}  // namespace

bool Searcher::is_expression(std::string_view text) {
  size_t offset = 0;
  return compile(text, offset) != nullptr;
}

bool Searcher::finds(const std::string& expression, std::string_view text, Effort& effort) {
  std::shared_ptr<pcre2_code>& code = compiled_[expression];
  if (!code) {
    effort.spend(100 + expression.size());
    size_t offset = 0;
    code = compile(expression, offset);
    if (!code) fail("the pattern {:.100} is malformed at byte {}", expression, offset);
  }
  const Owned<pcre2_match_data> result{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  const Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr),
                                           pcre2_match_context_free};
  size_t steps = 0;
  pcre2_set_callout(context.get(), count_step, &steps);
  const int status =
      pcre2_match(code.get(), bytes_in(text), text.size(), 0, 0, result.get(), context.get());
  effort.spend(10 + steps + text.size() / 16);
  if (status < PCRE2_ERROR_NOMATCH) fail("the pattern {:.100} takes too long", expression);
  return status >= 0;
}

}  // namespace tensai
