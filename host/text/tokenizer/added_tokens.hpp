#pragma once

#include <bitset>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "host/core/support/marked_text.hpp"
#include "host/core/support/token.hpp"

namespace tensai::tokenizer {

// A token that is found in the text before the text is split into words.
struct AddedToken {
  Token id = 0;
  std::string text;
  bool control = false;
  bool normalized = false;     // found in the normalized text
  bool single_word = false;    // only where no letter or digit touches it
  bool strips_before = false;  // takes the white space on that side with it
  bool strips_after = false;
};

class AddedTokens {
 public:
  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens);

  // Goes through `text` in order: appends each added token, the longest where several start, and
  // passes the stretches between them on. No control token touches a plain range.
  void split(std::string_view text, std::span<const ByteRange> plain, std::vector<Token>& tokens,
             const std::function<void(std::string_view)>& on_stretch) const;

 private:
  const AddedToken* longest_at_start(std::string_view text, size_t control_room) const;

  std::vector<AddedToken> tokens_;  // sorted by text
  std::bitset<256> first_bytes_;
};

}  // namespace tensai::tokenizer
