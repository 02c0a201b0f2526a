#include "host/text/constraint/numbers.hpp"

#include <algorithm>

namespace tensai {
namespace {

constexpr size_t kWholeDigits = 19;  // of a 64-bit integer
constexpr size_t kExactDigits = 15;  // that survive a trip through a double

struct Magnitude {
  explicit Magnitude(const NumberBound& bound) : exclusive(bound.exclusive) {
    digits = bound.decimal.substr(bound.decimal.starts_with('-') ? 1 : 0);
    whole = std::min(digits.find('.'), digits.size());
    digits.erase(whole, 1);
  }

  char digit(size_t index) const { return index < digits.size() ? digits[index] : '0'; }
  bool only_zeros_from(size_t index) const {
    return digits.find_first_not_of('0', index) == std::string::npos;
  }

  std::string digits;
  size_t whole;  // how many of them stand before the point
  bool exclusive;
};

// The unsigned numbers between two magnitudes, compared with them digit by digit.
class Digits {
 public:
  Digits(Rules& rules, bool integer, Magnitude lower, std::optional<Magnitude> upper)
      : rules_(rules), integer_(integer), lower_(std::move(lower)), upper_(std::move(upper)) {}

  Rule rule() {
    size_t longest = std::max(kWholeDigits, lower_.whole + 1);
    if (upper_) longest = std::min(longest, upper_->whole);
    std::vector<Rule> lengths;
    for (whole_ = lower_.whole; whole_ <= longest; ++whole_) {
      lengths.push_back(from(0, whole_ == lower_.whole, upper_ && whole_ == upper_->whole));
    }
    return rules_.choice(std::move(lengths));
  }

 private:
  // What may follow `index` digits, which so far equal those of the lower or the upper bound.
  Rule from(size_t index, bool on_lower, bool on_upper) {
    if (index > 0 && !on_lower && !on_upper) return unbounded_from(index);
    const bool above = !on_lower || (lower_.only_zeros_from(index) && !lower_.exclusive);
    const bool below = !on_upper || !upper_->only_zeros_from(index) || !upper_->exclusive;
    const Rule end = index >= whole_ && above && below ? kEmpty : kNever;
    if (index == most_digits()) return end;

    const char first = on_lower ? lower_.digit(index) : (index == 0 && whole_ > 1 ? '1' : '0');
    const char last = on_upper ? upper_->digit(index) : '9';
    std::vector<Rule> ways;
    ByteSet inside;
    for (char digit = first; digit <= last; ++digit) {
      const bool stays_lower = on_lower && digit == first;
      const bool stays_upper = on_upper && digit == last;
      if (stays_lower || stays_upper) {
        const Rule rest = from(index + 1, stays_lower, stays_upper);
        ways.push_back(rules_.sequence({rules_.literal({&digit, 1}), rest}));
      } else {
        inside.set(digit);
      }
    }
    if (inside.any()) {
      ways.push_back(rules_.sequence({rules_.byte(inside), unbounded_from(index + 1)}));
    }
    const Rule point = index == whole_ ? rules_.literal(".") : kEmpty;
    return rules_.choice({end, rules_.sequence({point, rules_.choice(std::move(ways))})});
  }

  Rule unbounded_from(size_t index) {
    const Rule digit = rules_.byte(byte_range('0', '9'));
    const uint32_t decimals = most_digits() - std::max(index, whole_);
    if (index > whole_) return rules_.repeat(digit, {.max = decimals});
    const uint32_t whole = whole_ - index;
    const Rule fraction =
        rules_.sequence({rules_.literal("."), rules_.repeat(digit, {1, decimals})});
    return rules_.sequence({rules_.repeat(digit, {whole, whole}), rules_.optional(fraction)});
  }

  size_t most_digits() const {
    if (integer_) return whole_;
    return std::max(
        {whole_, kExactDigits, lower_.digits.size(), upper_ ? upper_->digits.size() : 0});
  }

  Rules& rules_;
  bool integer_;
  Magnitude lower_;
  std::optional<Magnitude> upper_;
  size_t whole_ = 0;  // the digits before the point, in the numbers at hand
};

bool is_negative(const NumberBound& bound) {
  return bound.decimal.starts_with('-') && !Magnitude(bound).only_zeros_from(0);
}

Rule any_number(Rules& rules) {
  const Rule digit = rules.byte(byte_range('0', '9'));
  const Rule nonzero = rules.sequence(
      {rules.byte(byte_range('1', '9')), rules.repeat(digit, {.max = kWholeDigits - 1})});
  const Rule fraction = rules.sequence({rules.literal("."), rules.repeat(digit, {1, 20})});
  const Rule exponent =
      rules.sequence({rules.byte(bytes_of("eE")), rules.optional(rules.byte(bytes_of("+-"))),
                      rules.repeat(digit, {1, 2})});
  return rules.sequence({rules.optional(rules.literal("-")),
                         rules.choice({rules.literal("0"), nonzero}), rules.optional(fraction),
                         rules.optional(exponent)});
}

}  // namespace

Rule number_rule(Rules& rules, const NumberRange& range) {
  const auto& [integer, lower, upper] = range;
  if (!integer && !lower && !upper) return any_number(rules);
  const bool lower_negative = !lower || is_negative(*lower);
  const bool upper_negative = upper && is_negative(*upper);
  Rule positive = kNever;
  Rule negative = kNever;
  if (!upper_negative) {
    const Magnitude least(lower_negative ? NumberBound{"0"} : *lower);
    positive = Digits(rules, integer, least, std::optional<Magnitude>(upper)).rule();
  }
  if (lower_negative) {
    const Magnitude least(upper_negative ? *upper : NumberBound{"0", true});
    negative = Digits(rules, integer, least, std::optional<Magnitude>(lower)).rule();
  }
  return rules.choice({positive, rules.sequence({rules.literal("-"), negative})});
}

}  // namespace tensai
