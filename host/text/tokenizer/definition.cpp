#include "host/text/tokenizer/definition.hpp"

#include <cmath>

#include "host/core/support/fail.hpp"

namespace tensai::tokenizer {

Token Definition::checked_id(double id, std::string_view field) const {
  if (id < 0 || id >= static_cast<double>(vocabulary->size()) || id != std::floor(id)) {
    fail("{} is {}, but the vocabulary has {} tokens", field, id, vocabulary->size());
  }
  return static_cast<Token>(id);
}

void Definition::add_token(AddedToken token) {
  if (token.text.size() > kMaxTokenBytes || !unicode::is_valid(token.text)) {
    fail("added token {} should be UTF-8 of at most {} bytes", token.id, kMaxTokenBytes);
  }
  added.push_back(std::move(token));
}

}  // namespace tensai::tokenizer
