#include "host/text/jinja/operators.hpp"

#include <algorithm>
#include <cmath>
#include <compare>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/strings.hpp"

namespace tensai::jinja {
namespace {

[[noreturn]] void fail_on(std::string_view action, const Value& left, const Value& right) {
  fail("cannot {} {} and {}", action, left.describe(), right.describe());
}

bool both_integers(const Value& left, const Value& right) {
  return left.is_integer() && right.is_integer();
}

bool same_flavor(const Value& left, const Value& right) {
  return left.is_list() && right.is(left.list().flavor());
}

bool is_list_or_tuple(const Value& value) {
  return value.is(Flavor::kList) || value.is(Flavor::kTuple);
}

void check_overflow(bool overflowed) {
  if (overflowed) fail("an integer does not fit in 64 bits");
}

std::partial_ordering compare(const Value& left, const Value& right) {
  const Nesting nesting;
  if (both_integers(left, right)) return left.integer() <=> right.integer();
  if (left.is_number() && right.is_number()) return left.number() <=> right.number();
  if (left.is_text() && right.is_text()) {
    Sandbox::scan(std::min(left.text().size(), right.text().size()));
    return left.text().view() <=> right.text().view();
  }
  if (!same_flavor(left, right)) fail_on("compare", left, right);
  const Items& lefts = left.list().items();
  const Items& rights = right.list().items();
  const auto [first, second] = std::ranges::mismatch(lefts, rights, equal);
  if (first == lefts.end() || second == rights.end()) return lefts.size() <=> rights.size();
  return compare(*first, *second);
}

Value subtract(const Value& left, const Value& right) {
  if (!both_integers(left, right)) return left.number() - right.number();
  int64_t difference = 0;
  check_overflow(__builtin_sub_overflow(left.integer(), right.integer(), &difference));
  return difference;
}

// By doubling, so that a result past the limit is refused after a few steps.
template <class Sequence>
Sequence repeat(Sequence piece, int64_t count) {
  Sequence result;
  for (; count > 0; count /= 2) {
    if (count % 2 == 1) result += piece;
    if (count > 1) piece += Sequence(piece);
  }
  return result;
}

Value multiply(const Value& left, const Value& right) {
  if (left.is_text()) return repeat(left.text(), right.integer());
  if (is_list_or_tuple(left)) {
    return {repeat(left.list().items(), right.integer()), left.list().flavor()};
  }
  if (right.is_text() || is_list_or_tuple(right)) return multiply(right, left);
  if (!both_integers(left, right)) return left.number() * right.number();
  int64_t product = 0;
  check_overflow(__builtin_mul_overflow(left.integer(), right.integer(), &product));
  return product;
}

double divisor(const Value& value) {
  if (value.number() == 0) fail("division by zero");
  return value.number();
}

// The remainder takes the divisor's sign.
template <class Number>
Number floored(Number remainder, Number divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

Value modulo(const Value& left, const Value& right) {
  const double dividend = left.number();
  const double by = divisor(right);
  if (!both_integers(left, right)) {
    return std::copysign(floored(std::fmod(dividend, by), by), by);
  }
  // The least integer divided by -1 would trap.
  return by == -1 ? 0 : floored(left.integer() % right.integer(), right.integer());
}

Value floor_divide(const Value& left, const Value& right) {
  const Value multiple = subtract(left, modulo(left, right));
  if (!both_integers(left, right)) return std::round(multiple.number() / right.number());
  return right.integer() == -1 ? negate(multiple) : multiple.integer() / right.integer();
}

Value power(const Value& left, const Value& right) {
  if (right.number() < 0) return std::pow(divisor(left), right.number());
  if (!both_integers(left, right)) return std::pow(left.number(), right.number());
  Value result = 1;
  Value base = left;
  for (int64_t exponent = right.integer(); exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = multiply(result, base);
    if (exponent > 1) base = multiply(base, base);
  }
  return result;
}

using Operand = const Value&;

constexpr std::pair<std::string_view, BinaryOperator> kOperators[] = {
    {"+", add},
    {"-", subtract},
    {"*", multiply},
    {"/", [](Operand a, Operand b) -> Value { return a.number() / divisor(b); }},
    {"//", floor_divide},
    {"%", modulo},
    {"**", power},
    {"~", [](Operand a, Operand b) -> Value { return to_text(a) += to_text(b); }},
    {"==", [](Operand a, Operand b) -> Value { return equal(a, b); }},
    {"!=", [](Operand a, Operand b) -> Value { return !equal(a, b); }},
    {"<", [](Operand a, Operand b) -> Value { return less(a, b); }},
    {"<=", [](Operand a, Operand b) -> Value { return std::is_lteq(compare(a, b)); }},
    {">", [](Operand a, Operand b) -> Value { return std::is_gt(compare(a, b)); }},
    {">=", [](Operand a, Operand b) -> Value { return std::is_gteq(compare(a, b)); }},
    {"in", [](Operand a, Operand b) -> Value { return contains(b, a); }},
    {"not in", [](Operand a, Operand b) -> Value { return !contains(b, a); }},
};

}  // namespace

BinaryOperator find_operator(std::string_view spelling) {
  for (const auto& [name, function] : kOperators) {
    if (name == spelling) return function;
  }
  return nullptr;
}

bool equal(const Value& left, const Value& right) {
  const Nesting nesting;
  if (left.is_number() && right.is_number()) return std::is_eq(compare(left, right));
  if (left.kind() != right.kind()) return false;
  if (left.is_text()) {
    return left.text().size() == right.text().size() && std::is_eq(compare(left, right));
  }
  if (left.is_list()) {
    return same_flavor(left, right) &&
           std::ranges::equal(left.list().items(), right.list().items(), equal);
  }
  if (left.is_dict()) {
    return left.dict().size() == right.dict().size() &&
           std::ranges::all_of(left.dict(), [&](const Dict::Entry& entry) {
             const Value* other = right.dict().find(entry.key);
             return other != nullptr && equal(entry.value, *other);
           });
  }
  return !left.is_object() || &left.object() == &right.object();
}

bool less(const Value& left, const Value& right) { return std::is_lt(compare(left, right)); }

bool contains(const Value& container, const Value& item) {
  if (container.is_text()) {
    return find(container.text().view(), item.text().view()) != std::string_view::npos;
  }
  if (container.is_dict()) return container.dict().find(item) != nullptr;
  return std::ranges::any_of(elements(container),
                             [&](const Value& element) { return equal(element, item); });
}

Value add(const Value& left, const Value& right) {
  if (left.is_text() && right.is_text()) return Text(left.text()) += right.text();
  if (is_list_or_tuple(left) && same_flavor(left, right)) {
    return {Items(left.list().items()) += right.list().items(), left.list().flavor()};
  }
  if (!left.is_number() || !right.is_number()) fail_on("add", left, right);
  if (!both_integers(left, right)) return left.number() + right.number();
  int64_t sum = 0;
  check_overflow(__builtin_add_overflow(left.integer(), right.integer(), &sum));
  return sum;
}

Value negate(const Value& value) {
  return value.is_integer() ? subtract(0, value) : -value.number();
}

}  // namespace tensai::jinja
