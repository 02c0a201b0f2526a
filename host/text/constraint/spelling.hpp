#pragma once

#include <string>
#include <vector>

#include "host/text/constraint/notation.hpp"
#include "host/text/constraint/rules.hpp"

namespace tensai {

// The inside of a JSON string. Works on bytes, so the text may end within a character.
std::string json_escape(std::string_view text);

// Puts the rules for values together with a notation's punctuation.
class Spelling {
 public:
  struct Member {
    std::string name;
    Rule value;
    bool required;
  };

  Spelling(Rules& rules, const Notation& notation);

  Rule quoted(Rule inside);
  // One of these strings, less those that the notation can't spell.
  Rule strings(std::vector<std::string> texts);
  // Items by position, the last of which stands for all the rest.
  Rule array(const std::vector<Rule>& items, Count count);
  Rule member(Rule key, Rule value);
  // The required members in their order, the optional ones anywhere, and any number of `other`.
  Rule object(std::vector<Member> members, Rule other = kNever);
  // The inside of a key that is none of the members'.
  Rule key_other_than(const std::vector<Member>& members);

 private:
  Rule named(const Member& listed);
  Rule in_order(std::vector<Member> members, Rule other);
  Rule diverging_key(const std::vector<std::string_view>& names, size_t depth, Rule tail);

  Rules& rules_;
  const Notation& notation_;
  Rule space_ = kEmpty;
  Rule quote_;
  Rule comma_;
  Rule key_open_;
  Rule key_close_;
};

}  // namespace tensai
