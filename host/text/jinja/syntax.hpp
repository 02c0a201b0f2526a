#pragma once

#include <deque>
#include <vector>

#include "host/text/jinja/operators.hpp"
#include "host/text/jinja/value.hpp"

namespace tensai::jinja {

struct Expression {
  // The comments give the operands.
  enum class Kind {
    kConstant,
    kVariable,
    kList,         // items
    kTuple,        // items
    kDict,         // key, value, key, value...
    kAttribute,    // subject
    kItem,         // subject, key
    kSlice,        // subject, start, stop, step
    kCall,         // function, arguments
    kFilter,       // subject, arguments
    kTest,         // subject, arguments
    kNot,          // subject
    kAnd,          // left, right
    kOr,           // left, right
    kNegate,       // subject
    kArithmetic,   // left, right
    kComparison,   // two or more, as in a < b < c
    kConditional,  // condition, if true, if false
    kSpread,       // a list or a mapping, whose parts are arguments: *items or **pairs
    kCapture,      // none: the text that the enclosing statement's body printed
  };

  Kind kind = Kind::kConstant;
  int line = 0;
  std::vector<const Expression*> operands;
  Text name;  // of the variable, attribute, filter or test
  Value constant;
  std::vector<Text> keywords;             // the names of the last arguments
  std::vector<BinaryOperator> operators;  // between the operands
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind {
    kPrint,  // value, which may use the text of body
    kSet,    // target = value, which may use the text of body
    kIf,     // the body of the first of `branches` whose condition holds or is null
    kFor,    // body for target in value if condition, else otherwise
    kMacro,  // target(parameters = defaults) prints body
    kCall,   // prints value, whose macro has caller(parameters = defaults), which prints body
    kBreak,
    kContinue,
  };

  Kind kind = Kind::kPrint;
  const Expression* target = nullptr;
  const Expression* value = nullptr;
  const Expression* condition = nullptr;
  Block body;
  Block otherwise;
  Block branches;
  std::vector<Text> parameters;
  std::vector<const Expression*> defaults;  // null for a parameter that has none
};

struct Program {
  // Held side by side, as a long chain of operators would be too deep to destroy by recursion.
  std::deque<Expression> expressions;
  Block body;
};

}  // namespace tensai::jinja
