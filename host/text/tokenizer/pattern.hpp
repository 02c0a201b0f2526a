#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "host/core/support/marked_text.hpp"
#include "host/text/tokenizer/unicode.hpp"

struct pcre2_real_code_8;

namespace tensai::tokenizer {

// A compiled search over valid UTF-8. Several threads may use one at once.
class Pattern {
 public:
  static Pattern literal(std::string_view text);
  // In Oniguruma's syntax, which tokenizer.json uses. Fails for what PCRE2 would read differently.
  static Pattern regex(std::string_view source);
  // The same for a pattern that could take any time: a search fails once it has taken more steps
  // than the text's length justifies. Counting them makes it slower.
  static Pattern metered_regex(std::string_view source);

  // Calls `visit(part, matched)` for the matches and the text between them, in order.
  template <class Visit>
  void for_each_part(std::string_view text, Visit visit) const {
    size_t done = 0;
    bool any = false;
    size_t steps_left = kMaxStepsPerByte * (text.size() + 1);
    for (size_t from = 0; from <= text.size();) {
      const std::optional<ByteRange> match = find(text, from, steps_left);
      if (!match) break;
      from = match->end;
      if (match->begin == match->end) {
        from += from < text.size() ? unicode::first_character(text.substr(from)).size() : 1;
        if (any && match->begin == done) continue;
      }
      if (match->begin > done) visit(text.substr(done, match->begin - done), false);
      visit(text.substr(match->begin, match->end - match->begin), true);
      done = match->end;
      any = true;
    }
    if (done < text.size()) visit(text.substr(done), false);
  }

 private:
  // Enough for patterns such as GPT-4o's.
  static constexpr size_t kMaxStepsPerByte = 256;

  Pattern(std::string_view source, uint32_t options);
  std::optional<ByteRange> find(std::string_view text, size_t from, size_t& steps_left) const;

  std::shared_ptr<pcre2_real_code_8> code_;
  bool generated_ = false;  // as machine code
};

}  // namespace tensai::tokenizer
