#include "host/text/tokenizer/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <utility>

#include "host/core/support/fail.hpp"

namespace tensai::tokenizer {
namespace {

// A repeated group takes stack for each turn. This is address space, used only as needed.
constexpr size_t kFirstStackBytes = size_t{32} << 10;
constexpr size_t kMaxStackBytes = size_t{256} << 20;
// Steps in one search. Published patterns take a few for each byte of the longest word.
constexpr uint32_t kMaxSteps = 1'000'000'000;

constexpr uint32_t kRegexOptions = PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Is told of each item of a pattern that a search tries, and counts the bytes that it moves over.
struct Meter {
  size_t& steps_left;
  size_t position;

  static int charge(pcre2_callout_block* block, void* self) {
    auto& meter = *static_cast<Meter*>(self);
    const size_t before = std::exchange(meter.position, block->current_position);
    const size_t steps = 1 + std::max(before, meter.position) - std::min(before, meter.position);
    if (steps > meter.steps_left) return PCRE2_ERROR_CALLOUT;
    meter.steps_left -= steps;
    return 0;
  }
};

// What a thread needs in order to search.
struct Searcher {
  template <class Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  Searcher() {
    if (!result || !context) throw std::bad_alloc();
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    pcre2_set_match_limit(context.get(), kMaxSteps);
    pcre2_set_heap_limit(context.get(), kMaxStackBytes >> 10);
  }

  Owned<pcre2_match_data> result{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(kFirstStackBytes, kMaxStackBytes, nullptr),
                               pcre2_jit_stack_free};
};

std::string to_pcre2_syntax(std::string_view source) {
  std::string result;
  bool in_class = false;
  for (std::string_view rest = source; !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.front() == '\\' ? 2 : 1);
    const bool other_escape = item.size() == 2 && std::string_view("wWbBchHKQ").contains(item[1]);
    const bool set_operation = in_class && (item == "[" || rest.starts_with("&&"));
    // Oniguruma repeats `{1,3}+`; for PCRE2 it is possessive.
    const bool repeated_count =
        item.find_first_of("0123456789,") == 0 && rest.substr(1).starts_with("}+");
    const bool verb = !in_class && rest.starts_with("(*");
    if (other_escape || set_operation || repeated_count || verb) {
      fail("the pattern {} is not supported, from {:.8}", source, rest);
    }
    rest.remove_prefix(item.size());
    if (item == "[" || item == "]") in_class = item == "[";
    // PCRE2's own \s also takes U+180E, which is no longer white space.
    if (item == "\\s") {
      result += "\\p{White_Space}";
    } else if (item == "\\S") {
      result += "\\P{White_Space}";
    } else if (item == "\\u") {
      result += fmt::format("\\x{{{}}}", rest.substr(0, 4));
      rest.remove_prefix(std::min<size_t>(4, rest.size()));
    } else {
      result += item;
    }
  }
  return result;
}

}  // namespace

Pattern::Pattern(std::string_view source, uint32_t options) {
  int error = 0;
  size_t offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                            options | PCRE2_UTF, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail("the pattern {} is not valid: {}", source, message_of(error));
  // A meter would not see the bytes that a back reference compares.
  uint32_t references = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_BACKREFMAX, &references);
  if (references != 0) fail("the pattern {} is not supported: it has a back reference", source);
  // Where the system forbids generated code, PCRE2 interprets the pattern instead.
  generated_ = pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0;
}

Pattern Pattern::literal(std::string_view text) { return {text, PCRE2_LITERAL}; }

Pattern Pattern::regex(std::string_view source) { return {to_pcre2_syntax(source), kRegexOptions}; }

Pattern Pattern::metered_regex(std::string_view source) {
  return {to_pcre2_syntax(source), kRegexOptions | PCRE2_AUTO_CALLOUT};
}

std::optional<ByteRange> Pattern::find(std::string_view text, size_t from,
                                       size_t& steps_left) const {
  thread_local const Searcher searcher;
  Meter meter{steps_left, from};
  pcre2_set_callout(searcher.context.get(), Meter::charge, &meter);
  const auto match = generated_ ? pcre2_jit_match : pcre2_match;
  const int status = match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                           from, PCRE2_NO_UTF_CHECK, searcher.result.get(), searcher.context.get());
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status == PCRE2_ERROR_CALLOUT) {
    fail("a pattern of tokenizer.json takes more than {} steps for each byte of this text",
         kMaxStepsPerByte);
  }
  if (status < 0) fail("the tokenizer's pattern cannot split this text: {}", message_of(status));
  const size_t* bounds = pcre2_get_ovector_pointer(searcher.result.get());
  return ByteRange{bounds[0], bounds[1]};
}

}  // namespace tensai::tokenizer
