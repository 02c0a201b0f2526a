#pragma once

#include "host/text/jinja/syntax.hpp"
#include "host/text/jinja/token_stream.hpp"

namespace tensai::jinja {

// Reads expressions into a Program, which owns them.
class ExpressionParser {
 public:
  ExpressionParser(TokenStream& tokens, Program& program) : tokens_(tokens), program_(program) {}

  const Expression* expression();
  // An expression, or several with commas as a tuple.
  const Expression* expressions();
  // The same without an inline if, which in a for or if statement would be ambiguous.
  const Expression* unconditional_expressions();
  // What can be assigned to: a name, a namespace's attribute, or a tuple of targets.
  const Expression* targets();
  // Applies the filter that comes next, whose bar has been read.
  const Expression* filter(const Expression* subject);

  Expression* make(Expression::Kind kind, std::vector<const Expression*> operands = {});
  const Expression* constant(Value value);
  const Expression* variable();

 private:
  using Rule = const Expression* (ExpressionParser::*)();

  const Expression* tuple_of(Rule element);
  const Expression* target();
  const Expression* disjunction();
  const Expression* conjunction();
  const Expression* negation();
  const Expression* comparison();
  const Expression* arithmetic(size_t level);
  const Expression* filtered();
  const Expression* signed_value();
  const Expression* test(const Expression* subject);
  const Expression* postfixed();
  const Expression* attribute(const Expression* subject);
  const Expression* subscript(const Expression* subject);
  const Expression* with_arguments(Expression* call);
  const Expression* primary();
  const Expression* collection(Expression::Kind kind, std::string_view closer);

  TokenStream& tokens_;
  Program& program_;
};

}  // namespace tensai::jinja
