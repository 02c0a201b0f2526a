#include "host/text/jinja/evaluator.hpp"

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/loop.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

// The variables of the template, a macro call, a captured block or one round of a loop.
struct Scope {
  const Scope* parent = nullptr;
  Dict variables;
  // Made for the first macro defined here, which may be kept for longer than the scope lasts.
  std::shared_ptr<const Scope*> handle;

  Value find(const Text& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
      if (const Value* found = scope->variables.find(name.view())) return *found;
    }
    return Undefined{name};
  }
};

enum class Flow { kOnward, kBreak, kContinue };

class Evaluator {
 public:
  explicit Evaluator(int& line) : line_(line) {}

  Flow execute(const Block& block, Scope& scope, Text& out) {
    const Nesting nesting;
    for (const Statement& statement : block) {
      if (const Flow flow = execute(statement, scope, out); flow != Flow::kOnward) return flow;
    }
    return Flow::kOnward;
  }

 private:
  class Macro : public Object {
   public:
    Macro(Evaluator& evaluator, const Statement& definition, std::weak_ptr<const Scope*> home)
        : evaluator_(evaluator), definition_(definition), home_(std::move(home)) {
      Sandbox::allocate(sizeof(Macro));
    }

    std::string_view type_name() const override { return "macro"; }

    Value call(const Arguments& arguments) override { return call_for({}, arguments); }

    Value call_for(const Value& caller, const Arguments& arguments) {
      if (home_.expired()) fail("a macro is called after the end of the block that defines it");
      Scope scope{.parent = *home_.lock()};
      if (!caller.is_undefined()) scope.variables.set("caller", caller);
      return evaluator_.expand(definition_, scope, arguments);
    }

   private:
    Evaluator& evaluator_;
    const Statement& definition_;
    std::weak_ptr<const Scope*> home_;
  };

  Flow execute(const Statement& statement, Scope& scope, Text& out) {
    using enum Statement::Kind;
    switch (statement.kind) {
      case kPrint:
      case kSet:
        return print_or_set(statement, scope, out);
      case kIf:
        for (const Statement& branch : statement.branches) {
          if (branch.condition == nullptr || evaluate(branch.condition, scope).truthy()) {
            return execute(branch.body, scope, out);
          }
        }
        break;
      case kFor:
        return repeat(statement, scope, out);
      case kMacro:
        assign(*statement.target, make_macro(statement, scope), scope);
        break;
      case kCall: {
        const Value callee = evaluate(statement.value->operands[0], scope);
        if (callee.as<Macro>() == nullptr) callee.fail_expecting("a macro");
        const Arguments arguments = arguments_of(*statement.value, scope);
        out += callee.as<Macro>()->call_for(make_macro(statement, scope), arguments).text();
        break;
      }
      case kBreak:
        return Flow::kBreak;
      case kContinue:
        return Flow::kContinue;
    }
    return Flow::kOnward;
  }

  Value make_macro(const Statement& definition, Scope& scope) {
    if (!scope.handle) scope.handle = std::make_shared<const Scope*>(&scope);
    return make_object<Macro>(*this, definition, scope.handle);
  }

  Flow print_or_set(const Statement& statement, Scope& scope, Text& out) {
    Text captured;
    if (!statement.body.empty()) {
      Scope inner{.parent = &scope};
      const Flow flow = execute(statement.body, inner, captured);
      if (flow != Flow::kOnward) return flow;
    }
    captured_ = std::move(captured);
    Value value = evaluate(statement.value, scope);
    if (statement.kind == Statement::Kind::kPrint) {
      out += to_text(value);
    } else {
      assign(*statement.target, std::move(value), scope);
    }
    return Flow::kOnward;
  }

  void assign(const Expression& target, Value value, Scope& scope) {
    if (target.kind == Expression::Kind::kVariable) {
      scope.variables.set(target.name, std::move(value));
    } else if (target.kind == Expression::Kind::kAttribute) {
      const Value owner = evaluate(target.operands[0], scope);
      auto* attributes = owner.as<Namespace>();
      if (attributes == nullptr) owner.fail_expecting("a namespace to assign to");
      attributes->set(target.name, std::move(value));
    } else {
      const Items parts = elements(value);
      if (parts.size() != target.operands.size()) {
        fail("expected {} values to unpack, found {}", target.operands.size(), parts.size());
      }
      for (size_t i = 0; i < parts.size(); ++i) assign(*target.operands[i], parts[i], scope);
    }
  }

  Flow repeat(const Statement& statement, const Scope& scope, Text& out) {
    Loop::Condition condition;
    if (statement.condition != nullptr) {
      condition = [&](const Value& candidate) {
        Scope trial{.parent = &scope};
        assign(*statement.target, candidate, trial);
        return evaluate(statement.condition, trial).truthy();
      };
    }
    const auto loop = Holder::make<Loop>(elements(evaluate(statement.value, scope)), condition);
    Scope inner{.parent = &scope};
    // In Jinja a round cut short by break or continue does not rule out the else block.
    bool completed_a_round = false;
    for (Flow flow = Flow::kOnward; flow != Flow::kBreak && loop->advance();) {
      inner.variables.set(loop_name_, std::shared_ptr<Object>(loop));
      assign(*statement.target, loop->current(), inner);
      flow = execute(statement.body, inner, out);
      completed_a_round |= flow == Flow::kOnward;
      inner.variables.clear();
    }
    loop->finish();
    return completed_a_round ? Flow::kOnward : execute(statement.otherwise, inner, out);
  }

  Value expand(const Statement& macro, Scope& scope, const Arguments& arguments) {
    std::vector<std::string_view> names;
    names.reserve(macro.parameters.size());
    for (const Text& parameter : macro.parameters) names.push_back(parameter.view());
    const std::vector<const Value*> given = arguments.match(names);
    for (size_t i = 0; i < given.size(); ++i) {
      Value value = Undefined{macro.parameters[i]};
      if (given[i] != nullptr) {
        value = *given[i];
      } else if (macro.defaults[i] != nullptr) {
        value = evaluate(macro.defaults[i], scope);
      }
      scope.variables.set(macro.parameters[i], std::move(value));
    }
    Text out;
    execute(macro.body, scope, out);
    return out;
  }

  Value evaluate(const Expression* node, const Scope& scope) {
    using enum Expression::Kind;
    const Nesting nesting;
    line_ = node->line;
    if (node->kind == kConstant) return node->constant;
    if (node->kind == kVariable) return scope.find(node->name);
    if (node->kind == kCapture) return captured_;
    if (node->kind == kList) return evaluate_all(node->operands, scope);
    if (node->kind == kTuple) return {evaluate_all(node->operands, scope), Flavor::kTuple};
    if (node->kind == kDict) return Dict::of_alternating(evaluate_all(node->operands, scope));
    return apply(*node, evaluate(node->operands[0], scope), scope);
  }

  // Finishes an expression whose first operand is known.
  Value apply(const Expression& node, const Value& first, const Scope& scope) {
    using enum Expression::Kind;
    const auto operand = [&](size_t index) { return evaluate(node.operands[index], scope); };
    switch (node.kind) {
      case kAttribute:
        return attribute(first, node.name);
      case kItem:
        return item(first, operand(1));
      case kSlice: {
        const std::vector<Value> bounds = evaluate_all(std::span(node.operands).subspan(1), scope);
        return slice(first, bounds[0], bounds[1], bounds[2]);
      }
      case kNot:
        return !first.truthy();
      case kAnd:
        return first.truthy() ? operand(1) : first;
      case kOr:
        return first.truthy() ? first : operand(1);
      case kNegate:
        return negate(first);
      case kArithmetic:
        return node.operators[0](first, operand(1));
      case kComparison:
        return compare(node, first, scope);
      case kConditional:
        return operand(first.truthy() ? 1 : 2);
      default:
        return call(node, first, scope);
    }
  }

  bool compare(const Expression& chain, Value left, const Scope& scope) {
    for (size_t i = 0; i < chain.operators.size(); ++i) {
      Value right = evaluate(chain.operands[i + 1], scope);
      if (!chain.operators[i](left, right).truthy()) return false;
      left = std::move(right);
    }
    return true;
  }

  Arguments arguments_of(const Expression& node, const Scope& scope) {
    const auto given = std::span(node.operands).subspan(1);
    const size_t unnamed = given.size() - node.keywords.size();
    Arguments arguments;
    for (size_t i = 0; i < given.size(); ++i) {
      const bool spreads = given[i]->kind == Expression::Kind::kSpread;
      const Value value = evaluate(spreads ? given[i]->operands[0] : given[i], scope);
      if (i < unnamed && spreads) {
        const Items items = elements(value);
        Sandbox::step(items.size());
        arguments.positional.insert(arguments.positional.end(), items.begin(), items.end());
      } else if (i < unnamed) {
        arguments.positional.push_back(value);
      } else if (spreads) {
        Sandbox::step(value.dict().size());
        for (const auto& [key, member] : value.dict()) arguments.keywords.set(key.text(), member);
      } else {
        arguments.keywords.set(node.keywords[i - unnamed], value);
      }
    }
    return arguments;
  }

  Value call(const Expression& node, const Value& subject, const Scope& scope) {
    const Arguments arguments = arguments_of(node, scope);
    line_ = node.line;
    if (node.kind == Expression::Kind::kCall) return subject.object().call(arguments);
    if (node.kind == Expression::Kind::kTest)
      return apply_test(node.name.view(), subject, arguments);
    return apply_filter(node.name.view(), subject, arguments);
  }

  std::vector<Value> evaluate_all(std::span<const Expression* const> nodes, const Scope& scope) {
    std::vector<Value> values;
    values.reserve(nodes.size());
    for (const Expression* node : nodes) values.push_back(evaluate(node, scope));
    return values;
  }

  int& line_;
  Text captured_;  // read first thing by the statement that set it
  const Text loop_name_{"loop"};
};

}  // namespace

Text run(const Program& program, Dict variables, int& line) {
  Scope scope{.variables = std::move(variables)};
  Text out;
  Evaluator(line).execute(program.body, scope, out);
  return out;
}

}  // namespace tensai::jinja
