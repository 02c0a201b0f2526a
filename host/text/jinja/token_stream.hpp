#pragma once

#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/lexer.hpp"

namespace tensai::jinja {

// The parsers' place in the tokens. `line` follows it, so that it tells where an Error arose.
class TokenStream {
 public:
  TokenStream(std::vector<Token> tokens, int& line) : tokens_(std::move(tokens)), line_(line) {}

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
  }

  // Whether a symbol or name with this spelling comes next.
  bool at(std::string_view spelling, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::kSymbol || token.kind == Token::Kind::kName) &&
           token.text == spelling;
  }

  bool at(Token::Kind kind) const { return peek().kind == kind; }
  int line() const { return line_; }

  const Token& next() {
    const Token& token = peek();
    line_ = token.line;
    ++position_;
    return token;
  }

  bool accept(std::string_view spelling) {
    if (!at(spelling)) return false;
    next();
    return true;
  }

  void expect(std::string_view spelling) {
    if (!accept(spelling)) fail_expecting(fmt::format("'{}'", spelling));
  }

  Text expect_name() {
    if (!at(Token::Kind::kName)) fail_expecting("a name");
    return Text(next().text);
  }

  [[noreturn]] void fail_expecting(std::string_view expected) {
    const Token& found = next();
    if (found.kind == Token::Kind::kEnd) fail("expected {}, found the template's end", expected);
    fail("expected {}, found '{}'", expected, found.text);
  }

 private:
  std::vector<Token> tokens_;
  int& line_;
  size_t position_ = 0;
};

}  // namespace tensai::jinja
