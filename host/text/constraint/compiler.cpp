#include "host/text/constraint/compiler.hpp"

#include <algorithm>
#include <charconv>
#include <deque>
#include <nlohmann/json.hpp>

#include "host/core/support/fail.hpp"
#include "host/text/constraint/numbers.hpp"
#include "host/text/constraint/patterns.hpp"
#include "host/text/constraint/spelling.hpp"

namespace tensai {
namespace {

constexpr Types kNumberTypes = kIntegerType | kFractionType;
constexpr size_t kMaxAlternatives = 1000;

Count count_of(const Demands& demands, const char* min_keyword, const char* max_keyword) {
  const auto read = [](const char* keyword, const SchemaJson* value) {
    if (value->get<double>() < 0) fail("\"{}\" can't be {}", keyword, value->dump());
    return static_cast<uint32_t>(std::min<double>(value->get<double>(), kUnbounded));
  };
  Count count;
  for (const auto* value : demands.values(min_keyword, kIntegerType)) {
    count.min = std::max(count.min, read(min_keyword, value));
  }
  for (const auto* value : demands.values(max_keyword, kIntegerType)) {
    count.max = std::min(count.max, read(max_keyword, value));
  }
  return count;
}

std::string decimal_of(const SchemaJson& number) {
  if (!number.is_number_float()) return number.dump();
  char text[400];  // the longest double has 327 characters
  return {text,
          std::to_chars(text, std::end(text), number.get<double>(), std::chars_format::fixed).ptr};
}

// The tightest of the bounds on one side: `inward` is 1 for the lower side, and -1 for the upper.
std::optional<NumberBound> bound_of(const Demands& demands, const char* inclusive,
                                    const char* exclusive, int inward) {
  const SchemaJson* tightest = nullptr;
  bool is_exclusive = false;
  const auto tighten = [&](const SchemaJson* value, bool excludes) {
    if (tightest != nullptr && (inward > 0 ? *value < *tightest : *value > *tightest)) return;
    tightest = value;
    is_exclusive = excludes;
  };
  for (const auto* value : demands.values(inclusive, kNumberTypes)) tighten(value, false);
  for (const auto* value : demands.values(exclusive, kNumberTypes | kBooleanType)) {
    if (value->is_number()) tighten(value, true);
  }
  // In draft 4 and OpenAPI 3.0, the exclusive keyword is a switch on the other.
  for (const SchemaJson* schema : demands.schemas) {
    const auto flag = schema->find(exclusive);
    if (flag != schema->end() && *flag == true && schema->contains(inclusive)) {
      tighten(&schema->at(inclusive), true);
    }
  }
  if (tightest == nullptr) return std::nullopt;
  return NumberBound{decimal_of(*tightest), is_exclusive};
}

// Rules are declared first and defined from a queue, so references may be as deep or as circular
// as they like.
class Compiler {
 public:
  Compiler(Rules& rules, std::string_view json) : rules_(rules), schema_(json, rules.effort) {}

  Rule compile(const Notation& notation, Types types) {
    const Rule root = rule_for({schema_.root(), &notation, types}, {});
    for (; !queue_.empty(); queue_.pop_front()) {
      const auto& [entry, property] = queue_.front();
      property_ = property;
      rules_.define(entry->second, define(entry->first));
    }
    property_.clear();
    return root;
  }

  // The one being compiled, for errors.
  const std::string& property() const { return property_; }

 private:
  struct Job {
    Demands demands;
    const Notation* notation;
    Types types = kAnyType;

    auto operator<=>(const Job&) const = default;
  };
  using Jobs = std::map<Job, Rule>;

  Rule rule_for(Job job, std::string_view property) {
    if (job.demands.impossible) return kNever;
    rules_.spend(1 + (job.demands.schemas.size() + job.demands.choices.size()) / 4);
    const auto [entry, is_new] = jobs_.emplace(std::move(job), kNever);
    if (is_new) {
      entry->second = rules_.declare();
      queue_.emplace_back(entry, fmt::format("{:.100}", property));
    }
    return entry->second;
  }

  Spelling& spelling(const Notation& notation) {
    return spellings_.try_emplace(&notation, rules_, notation).first->second;
  }
  static const Notation& of_containers(const Notation& notation) {
    return *(notation.containers != nullptr ? notation.containers : &notation);
  }
  static const Notation& of_members(const Notation& notation) {
    return *(notation.members != nullptr ? notation.members : &notation);
  }

  Rule define(const Job& job) {
    const auto& [demands, notation, wanted] = job;
    if (!demands.choices.empty()) return alternatives(job);
    Types types = wanted & demands.own_types();
    if (demands.has_constants()) return constants(demands.constants(), *notation, types);
    // A schema that describes an object's or an array's parts means one, even if it omits "type".
    if (types == kAnyType && !demands.values("properties").empty()) types = kObjectType;
    if (types == kAnyType && !demands.values("items").empty()) types = kArrayType;

    std::vector<Rule> ways;
    if (types & kNullType) ways.push_back(rules_.literal("null"));
    if (types & kBooleanType) ways.push_back(rules_.one_of({"true", "false"}));
    if (types & kNumberTypes) {
      ways.push_back(
          number_rule(rules_, {.integer = (types & kFractionType) == 0,
                               .lower = bound_of(demands, "minimum", "exclusiveMinimum", 1),
                               .upper = bound_of(demands, "maximum", "exclusiveMaximum", -1)}));
    }
    if (types & kStringType) ways.push_back(spelling(*notation).quoted(text(demands, *notation)));
    if (types & kArrayType) ways.push_back(array(demands, of_containers(*notation)));
    if (types & kObjectType) ways.push_back(object(demands, of_containers(*notation)));
    return rules_.choice(std::move(ways));
  }

  Rule alternatives(Job job) {
    const SchemaJson& list = *job.demands.choices.back();
    job.demands.choices.pop_back();
    if (list.size() > kMaxAlternatives) fail("a list has over {} alternatives", kMaxAlternatives);
    std::vector<Rule> ways;
    for (const SchemaJson& option : list) {
      ways.push_back(
          rule_for({schema_.with(job.demands, option), job.notation, job.types}, property_));
    }
    return rules_.choice(std::move(ways));
  }

  Rule constants(const std::vector<const SchemaJson*>& values, const Notation& notation,
                 Types types = kAnyType) {
    rules_.spend(values.size());
    std::vector<std::string> strings;
    std::vector<std::string> scalars;
    std::vector<Rule> ways;
    for (const SchemaJson* value : values) {
      if ((type_of(*value) & types) == 0) continue;
      if (value->is_string()) {
        strings.push_back(*value);
        rules_.effort.spend(strings.back().size() / 4);
      } else if (value->is_primitive()) {
        scalars.push_back(value->dump());
      } else {
        ways.push_back(constant_container(*value, of_containers(notation)));
      }
    }
    ways.push_back(spelling(notation).strings(std::move(strings)));
    ways.push_back(rules_.one_of(std::move(scalars)));
    return rules_.choice(std::move(ways));
  }

  Rule constant_container(const SchemaJson& value, const Notation& notation) {
    std::vector<Spelling::Member> members;
    std::vector<Rule> items;
    for (const auto& entry : value.items()) {
      items.push_back(constants({&entry.value()}, of_members(notation)));
      members.push_back({entry.key(), items.back(), true});
    }
    if (value.is_object()) return spelling(notation).object(std::move(members));
    const uint32_t size = items.size();
    items.push_back(kNever);
    return spelling(notation).array(items, {size, size});
  }

  // The inside of a string. zod spells each format out as a pattern too, so a pattern comes first.
  Rule text(const Demands& demands, const Notation& notation) {
    const Count length = count_of(demands, "minLength", "maxLength");
    for (const std::string keyword : {"pattern", "format"}) {
      for (const SchemaJson* value : demands.values(keyword.c_str(), kStringType)) {
        std::optional<std::string> pattern = value->get<std::string>();
        if (keyword == "format") pattern = format_pattern(*pattern);
        if (const auto rule =
                pattern ? pattern_rule(rules_, *pattern, notation, length) : std::nullopt) {
          return *rule;
        }
      }
    }
    return rules_.string(notation, length);
  }

  Rule array(const Demands& demands, const Notation& notation) {
    size_t places = 0;
    for (const auto* list : demands.values("prefixItems", kArrayType)) {
      places = std::max(places, list->size());
    }
    for (const auto* list : demands.values("items")) {
      if (list->is_array()) places = std::max(places, list->size());
    }
    std::vector<Rule> items;
    for (size_t index = 0; index <= places; ++index) {
      items.push_back(rule_for({schema_.item(demands, index), &notation}, property_));
    }
    return spelling(notation).array(items, count_of(demands, "minItems", "maxItems"));
  }

  std::vector<Spelling::Member> members(const Demands& demands, const Notation& notation) {
    std::vector<Spelling::Member> result;
    std::map<std::string, size_t> index_of;
    const auto find_or_add = [&](const std::string& name) -> Spelling::Member& {
      const auto [entry, is_new] = index_of.emplace(name, result.size());
      if (is_new) {
        result.push_back(
            {name, rule_for({schema_.property(demands, name), &notation}, name), false});
      }
      return result[entry->second];
    };
    for (const auto* properties : demands.values("properties", kObjectType)) {
      for (const auto& entry : properties->items()) find_or_add(entry.key());
    }
    for (const auto* names : demands.values("required", kArrayType)) {
      for (const SchemaJson& name : *names) {
        if (!name.is_string()) fail("\"required\" must list names, not {:.60}", name.dump());
        rules_.effort.spend(name.get_ref<const std::string&>().size() / 16);
        find_or_add(name).required = true;
      }
    }
    return result;
  }

  Rule object(const Demands& demands, const Notation& notation) {
    std::vector<Spelling::Member> declared = members(demands, of_members(notation));
    const auto additional = demands.values("additionalProperties");
    const Demands names = schema_.with_all(demands.values("propertyNames"));
    const bool limits_names =
        std::ranges::any_of(names.schemas,
                            [](const SchemaJson* schema) {
                              return schema->size() > 1 || !schema->contains("type");
                            }) ||
        !names.choices.empty() || (names.own_types() & kStringType) == 0;
    const bool names_fit = declared.empty() && !notation.bare_keys;

    Spelling& spelled = spelling(notation);
    std::vector<Rule> others;
    for (const auto* patterns : demands.values("patternProperties", kObjectType)) {
      for (const auto& pattern : patterns->items()) {
        const auto key =
            notation.bare_keys ? std::nullopt : pattern_rule(rules_, pattern.key(), notation, {});
        const Rule value =
            rule_for({schema_.with({}, pattern.value()), &of_members(notation)}, property_);
        others.push_back(spelled.member(key ? *key : spelled.key_other_than(declared), value));
      }
    }
    // Unless it is asked to, a model adds no keys of its own to those that the schema lists.
    const bool is_open =
        !additional.empty() || (others.empty() && demands.values("properties").empty());
    const Rule value =
        is_open ? rule_for({schema_.with_all(additional), &of_members(notation)}, property_)
                : kNever;
    if (value != kNever) {
      static constexpr Notation kKey{.quote = ""};
      const Rule key = limits_names && names_fit ? rule_for({names, &kKey, kStringType}, property_)
                                                 : spelled.key_other_than(declared);
      others.push_back(spelled.member(key, value));
    }
    return spelled.object(std::move(declared), rules_.choice(std::move(others)));
  }

  Rules& rules_;
  Schema schema_;
  Jobs jobs_;
  std::deque<std::pair<Jobs::iterator, std::string>> queue_;
  std::map<const Notation*, Spelling> spellings_;
  std::string property_;
};

}  // namespace

Rule compile_schema(Rules& rules, std::string_view json, std::string_view origin,
                    const Notation& notation, Types types) {
  std::optional<Compiler> compiler;
  try {
    const Rule first = rules.size();
    const Rule rule = compiler.emplace(rules, json).compile(notation, types);
    if (rule == kNever || !rules.satisfiable(first)[rule - first]) {
      fail("no {} meets it", types == kObjectType ? "object" : "value");
    }
    return rule;
  } catch (const Error& error) {
    if (!compiler || compiler->property().empty()) fail("{}: {}", origin, error.what());
    fail("{}, at property \"{}\": {}", origin, compiler->property(), error.what());
  }
}

Grammar::Grammar(Rules rules) : rules_(std::make_shared<Rules>(std::move(rules))) {}

Grammar Grammar::json_object() { return from_schema(R"({"type": "object"})"); }

Grammar Grammar::from_schema(std::string_view json, const SchemaOptions& options) {
  Rules rules;
  rules.answer = compile_schema(rules, json, options.origin);
  Grammar grammar(std::move(rules));
  grammar.schema_ = std::make_shared<const std::string>(json);
  grammar.is_strict_ = options.strict;
  return grammar;
}

}  // namespace tensai
