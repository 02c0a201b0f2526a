#include "host/text/jinja/expression_parser.hpp"

#include <array>

#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

using Kind = Expression::Kind;

// From the loosest to the tightest. In Jinja all of them, ** too, group from the left.
constexpr std::array<std::array<std::string_view, 4>, 4> kArithmeticLevels{
    {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}};
constexpr std::array<std::string_view, 7> kComparisons{"==", "!=", "<", "<=", ">", ">=", "in"};

// Null if none of the spellings comes next.
BinaryOperator accept_operator(TokenStream& tokens, std::span<const std::string_view> spellings) {
  for (const std::string_view spelling : spellings) {
    if (tokens.accept(spelling)) return find_operator(spelling);
  }
  return nullptr;
}

BinaryOperator accept_comparison(TokenStream& tokens) {
  if (!tokens.at("not") || !tokens.at("in", 1)) return accept_operator(tokens, kComparisons);
  tokens.next();
  tokens.next();
  return find_operator("not in");
}

}  // namespace

Expression* ExpressionParser::make(Kind kind, std::vector<const Expression*> operands) {
  return &program_.expressions.emplace_back(
      Expression{.kind = kind, .line = tokens_.line(), .operands = std::move(operands)});
}

const Expression* ExpressionParser::constant(Value value) {
  Expression* node = make(Kind::kConstant);
  node->constant = std::move(value);
  return node;
}

const Expression* ExpressionParser::variable() {
  Text name = tokens_.expect_name();
  Expression* node = make(Kind::kVariable);
  node->name = std::move(name);
  return node;
}

const Expression* ExpressionParser::tuple_of(Rule element) {
  const Expression* first = (this->*element)();
  if (!tokens_.at(",")) return first;
  Expression* tuple = make(Kind::kTuple, {first});
  while (tokens_.accept(",") && !tokens_.at(")") && !tokens_.at("}}") && !tokens_.at("%}")) {
    tuple->operands.push_back((this->*element)());
  }
  return tuple;
}

const Expression* ExpressionParser::expressions() {
  return tuple_of(&ExpressionParser::expression);
}

const Expression* ExpressionParser::unconditional_expressions() {
  return tuple_of(&ExpressionParser::disjunction);
}

const Expression* ExpressionParser::targets() { return tuple_of(&ExpressionParser::target); }

const Expression* ExpressionParser::target() {
  const Nesting nesting;
  if (tokens_.accept("(")) {
    const Expression* inner = targets();
    tokens_.expect(")");
    return inner;
  }
  const Expression* name = variable();
  return tokens_.accept(".") ? attribute(name) : name;
}

const Expression* ExpressionParser::expression() {
  const Nesting nesting;
  const Expression* result = disjunction();
  while (tokens_.accept("if")) {
    const Expression* condition = disjunction();
    const Expression* otherwise = tokens_.accept("else") ? expression() : constant({});
    result = make(Kind::kConditional, {condition, result, otherwise});
  }
  return result;
}

const Expression* ExpressionParser::disjunction() {
  const Expression* left = conjunction();
  while (tokens_.accept("or")) left = make(Kind::kOr, {left, conjunction()});
  return left;
}

const Expression* ExpressionParser::conjunction() {
  const Expression* left = negation();
  while (tokens_.accept("and")) left = make(Kind::kAnd, {left, negation()});
  return left;
}

const Expression* ExpressionParser::negation() {
  const Nesting nesting;
  return tokens_.accept("not") ? make(Kind::kNot, {negation()}) : comparison();
}

const Expression* ExpressionParser::comparison() {
  const Expression* first = arithmetic(0);
  Expression* chain = nullptr;
  while (const BinaryOperator compare = accept_comparison(tokens_)) {
    if (chain == nullptr) chain = make(Kind::kComparison, {first});
    chain->operators.push_back(compare);
    chain->operands.push_back(arithmetic(0));
  }
  return chain != nullptr ? chain : first;
}

const Expression* ExpressionParser::arithmetic(size_t level) {
  if (level == kArithmeticLevels.size()) return filtered();
  const Nesting nesting;
  const Expression* left = arithmetic(level + 1);
  while (const BinaryOperator apply = accept_operator(tokens_, kArithmeticLevels[level])) {
    Expression* node = make(Kind::kArithmetic, {left, arithmetic(level + 1)});
    node->operators = {apply};
    left = node;
  }
  return left;
}

const Expression* ExpressionParser::filtered() {
  const Expression* subject = signed_value();
  while (true) {
    if (tokens_.accept("|")) {
      subject = filter(subject);
    } else if (tokens_.accept("is")) {
      subject = tokens_.accept("not") ? make(Kind::kNot, {test(subject)}) : test(subject);
    } else {
      return subject;
    }
  }
}

const Expression* ExpressionParser::signed_value() {
  const Nesting nesting;
  if (tokens_.accept("-")) return make(Kind::kNegate, {signed_value()});
  return tokens_.accept("+") ? signed_value() : postfixed();
}

const Expression* ExpressionParser::filter(const Expression* subject) {
  Expression* node = make(Kind::kFilter, {subject});
  node->name = tokens_.expect_name();
  return tokens_.accept("(") ? with_arguments(node) : node;
}

const Expression* ExpressionParser::test(const Expression* subject) {
  Expression* node = make(Kind::kTest, {subject});
  node->name = tokens_.expect_name();
  if (tokens_.accept("(")) return with_arguments(node);
  // One argument needs no brackets: `x is divisibleby 3`.
  const bool at_keyword =
      tokens_.at("and") || tokens_.at("or") || tokens_.at("else") || tokens_.at("if");
  if (tokens_.at("[") || tokens_.at("{") || (!tokens_.at(Token::Kind::kSymbol) && !at_keyword)) {
    node->operands.push_back(postfixed());
  }
  return node;
}

const Expression* ExpressionParser::postfixed() {
  const Expression* subject = primary();
  while (true) {
    if (tokens_.accept(".")) {
      subject = tokens_.at(Token::Kind::kNumber) ? make(Kind::kItem, {subject, primary()})
                                                 : attribute(subject);
    } else if (tokens_.accept("[")) {
      subject = subscript(subject);
      tokens_.expect("]");
    } else if (tokens_.accept("(")) {
      subject = with_arguments(make(Kind::kCall, {subject}));
    } else {
      return subject;
    }
  }
}

const Expression* ExpressionParser::attribute(const Expression* subject) {
  Expression* node = make(Kind::kAttribute, {subject});
  node->name = tokens_.expect_name();
  return node;
}

const Expression* ExpressionParser::subscript(const Expression* subject) {
  const Expression* start = tokens_.at(":") ? constant(nullptr) : expression();
  if (!tokens_.at(":")) return make(Kind::kItem, {subject, start});
  const auto bound = [&] {
    const bool given = tokens_.accept(":") && !tokens_.at(":") && !tokens_.at("]");
    return given ? expression() : constant(nullptr);
  };
  return make(Kind::kSlice, {subject, start, bound(), bound()});
}

const Expression* ExpressionParser::with_arguments(Expression* call) {
  while (!tokens_.at(")")) {
    const bool spreads_pairs = tokens_.accept("**");
    if (spreads_pairs || (call->keywords.empty() && tokens_.accept("*"))) {
      if (spreads_pairs) call->keywords.emplace_back();
      call->operands.push_back(make(Kind::kSpread, {expression()}));
      if (!tokens_.accept(",")) break;
      continue;
    }
    if (tokens_.at("=", 1)) {
      call->keywords.push_back(tokens_.expect_name());
      tokens_.next();
    } else if (!call->keywords.empty()) {
      tokens_.fail_expecting("another named argument");
    }
    call->operands.push_back(expression());
    if (!tokens_.accept(",")) break;
  }
  tokens_.expect(")");
  return call;
}

const Expression* ExpressionParser::primary() {
  if (tokens_.at(Token::Kind::kString)) {
    std::string adjacent;
    while (tokens_.at(Token::Kind::kString)) adjacent += tokens_.next().text;
    return constant(Text(adjacent));
  }
  if (tokens_.at(Token::Kind::kNumber)) return constant(tokens_.next().number);
  if (tokens_.accept("true") || tokens_.accept("True")) return constant(true);
  if (tokens_.accept("false") || tokens_.accept("False")) return constant(false);
  if (tokens_.accept("none") || tokens_.accept("None")) return constant(nullptr);
  if (tokens_.at(Token::Kind::kName)) return variable();
  if (tokens_.accept("[")) return collection(Kind::kList, "]");
  if (tokens_.accept("{")) return collection(Kind::kDict, "}");
  if (!tokens_.accept("(")) tokens_.fail_expecting("an expression");
  const Expression* inner = tokens_.at(")") ? make(Kind::kTuple) : expressions();
  tokens_.expect(")");
  return inner;
}

const Expression* ExpressionParser::collection(Kind kind, std::string_view closer) {
  Expression* node = make(kind);
  while (!tokens_.at(closer)) {
    node->operands.push_back(expression());
    if (kind == Kind::kDict) {
      tokens_.expect(":");
      node->operands.push_back(expression());
    }
    if (!tokens_.accept(",")) break;
  }
  tokens_.expect(closer);
  return node;
}

}  // namespace tensai::jinja
