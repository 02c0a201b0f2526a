#include "host/text/jinja/parser.hpp"

#include "host/text/jinja/expression_parser.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

using StatementKind = Statement::Kind;

// Each statement's function starts after its keyword and stops before its last %}.
class Parser {
 public:
  Parser(TokenStream& tokens, Program& program) : tokens_(tokens), expressions_(tokens, program) {}

  // Reads statements up to a tag that starts with one of `closers`, or to the end if there are
  // none.
  Block block(std::initializer_list<std::string_view> closers) {
    const Nesting nesting;
    Block statements;
    while (!tokens_.at(Token::Kind::kEnd)) {
      if (tokens_.at(Token::Kind::kData)) {
        statements.push_back({.value = expressions_.constant(Text(tokens_.next().text))});
      } else if (tokens_.accept("{{")) {
        statements.push_back({.value = expressions_.expressions()});
        tokens_.expect("}}");
      } else {
        tokens_.expect("{%");
        for (const std::string_view closer : closers) {
          if (tokens_.at(closer)) return statements;
        }
        statements.push_back(statement());
        tokens_.expect("%}");
      }
    }
    if (closers.size() > 0) tokens_.expect(*closers.begin());
    return statements;
  }

 private:
  Statement statement() {
    const Nesting nesting;
    if (tokens_.accept("if")) return if_statement();
    if (tokens_.accept("for")) return for_statement();
    if (tokens_.accept("set")) return set_statement();
    if (tokens_.accept("macro")) return macro_statement();
    if (tokens_.accept("call")) return call_statement();
    if (tokens_.accept("filter")) return captured(expressions_.filter(capture()), "endfilter");
    // Hugging Face's marker for the assistant's text, which only matters in training.
    if (tokens_.accept("generation")) return captured(capture(), "endgeneration");
    if (in_loop_ && tokens_.accept("break")) return {.kind = StatementKind::kBreak};
    if (in_loop_ && tokens_.accept("continue")) return {.kind = StatementKind::kContinue};
    tokens_.fail_expecting("a statement that is supported here");
  }

  Block body(std::initializer_list<std::string_view> closers) {
    tokens_.accept(":");
    tokens_.expect("%}");
    return block(closers);
  }

  Statement if_statement() {
    Statement result{.kind = StatementKind::kIf};
    do {
      result.branches.push_back({.condition = expressions_.unconditional_expressions(),
                                 .body = body({"endif", "elif", "else"})});
    } while (tokens_.accept("elif"));
    if (tokens_.accept("else")) result.branches.push_back({.body = body({"endif"})});
    tokens_.next();
    return result;
  }

  Statement for_statement() {
    Statement result{.kind = StatementKind::kFor, .target = expressions_.targets()};
    tokens_.expect("in");
    result.value = expressions_.unconditional_expressions();
    if (tokens_.accept("if")) result.condition = expressions_.expression();
    const bool was_in_loop = std::exchange(in_loop_, true);
    result.body = body({"endfor", "else"});
    in_loop_ = was_in_loop;
    if (tokens_.accept("else")) result.otherwise = body({"endfor"});
    tokens_.next();
    return result;
  }

  Statement set_statement() {
    const Expression* target = expressions_.targets();
    Statement result = tokens_.accept("=") ? Statement{.value = expressions_.expressions()}
                                           : captured(capture(), "endset");
    result.kind = StatementKind::kSet;
    result.target = target;
    return result;
  }

  Statement macro_statement() {
    Statement result{.kind = StatementKind::kMacro, .target = expressions_.variable()};
    tokens_.expect("(");
    read_parameters(result);
    read_macro_body(result, "endmacro");
    return result;
  }

  Statement call_statement() {
    Statement result{.kind = StatementKind::kCall};
    if (tokens_.accept("(")) read_parameters(result);
    result.value = expressions_.expression();
    if (result.value->kind != Expression::Kind::kCall)
      tokens_.fail_expecting("a macro's arguments");
    read_macro_body(result, "endcall");
    return result;
  }

  void read_parameters(Statement& macro) {
    while (!tokens_.at(")")) {
      macro.parameters.push_back(tokens_.expect_name());
      macro.defaults.push_back(tokens_.accept("=") ? expressions_.expression() : nullptr);
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(")");
  }

  void read_macro_body(Statement& macro, std::string_view closer) {
    const bool was_in_loop = std::exchange(in_loop_, false);
    macro.body = body({closer});
    in_loop_ = was_in_loop;
    tokens_.next();
  }

  const Expression* capture() { return expressions_.make(Expression::Kind::kCapture); }

  // A body whose text, through `value` and any further filters, is printed.
  Statement captured(const Expression* value, std::string_view closer) {
    while (tokens_.accept("|")) value = expressions_.filter(value);
    Statement result{.value = value, .body = body({closer})};
    tokens_.next();
    return result;
  }

  TokenStream& tokens_;
  ExpressionParser expressions_;
  bool in_loop_ = false;
};

}  // namespace

std::unique_ptr<Program> parse(std::string_view source, int& line) {
  TokenStream tokens(tokenize(source, line), line);
  auto program = std::make_unique<Program>();
  program->body = Parser(tokens, *program).block({});
  return program;
}

}  // namespace tensai::jinja
