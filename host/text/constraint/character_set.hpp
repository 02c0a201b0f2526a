#pragma once

#include <vector>

#include "host/text/constraint/rules.hpp"

namespace tensai {

// A pattern's class of characters, within the Basic Multilingual Plane, where every dialect agrees
// what one character is. Dialects differ on the members of \d, \s, \w and the dot, and to leave a
// character out is always safe.
struct CharacterSet {
  struct Range {
    char32_t first, last;
  };
  using Ranges = std::vector<Range>;

  static constexpr char32_t kLast = 0xFFFF;

  Ranges sure;      // members in every dialect
  Ranges doubtful;  // and those that some add

  static CharacterSet digits();
  static CharacterSet spaces();
  static CharacterSet word_characters();
  static CharacterSet line_ends();

  CharacterSet complement() const;
  void add(const CharacterSet& more);

  // One of the sure members, as it stands in a string.
  Rule rule(Rules& rules, const Notation& notation) const;
};

}  // namespace tensai
