// Checks a finished answer against the whole schema, of which a grammar may hold it to only a part.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "host/core/support/fail.hpp"
#include "host/text/constraint/grammar.hpp"
#include "host/text/constraint/patterns.hpp"
#include "host/text/constraint/schema.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

// Unlike a schema's, its objects are equal whatever the order of their keys.
using Json = nlohmann::json;

constexpr int kMaxCheckDepth = 400;

// The first keyword that a value does not meet, if any.
struct Verdict {
  std::string keyword;
  std::string path;                 // a JSON pointer to the value
  std::set<std::string> evaluated;  // keys or indices that some keyword has looked at

  explicit operator bool() const { return keyword.empty(); }
};

// The library copies and compares values by recursion.
void check_depth(const Json& value, int depth) {
  if (depth > kMaxCheckDepth) fail("it is nested more than {} deep", kMaxCheckDepth);
  if (!value.is_structured()) return;
  for (const Json& part : value) check_depth(part, depth + 1);
}

// It allows for numbers such as 0.3 and 0.1, which are not exact in binary.
bool is_multiple(double value, double step) {
  return std::abs(std::remainder(value, step)) <= std::min(std::abs(value), 1e12 * step) * 1e-15;
}

// Goes through one schema's keywords for one value, and keeps the first miss.
class Check {
 public:
  Check(const Schema& whole, const SchemaJson& schema, const Json& value, const Check* outer)
      : whole_(whole),
        schema_(schema),
        value_(value),
        outer_(outer),
        depth_(outer != nullptr ? outer->depth_ + 1 : 0) {}

  Verdict run() {
    if (depth_ > kMaxCheckDepth) fail("it refers to itself more than {} times", kMaxCheckDepth);
    if (!schema_.is_object()) return {schema_ == false ? "false" : ""};
    whole_.effort().spend(10 + schema_.size());
    check_constants();
    check_combinations();
    if (value_.is_number()) check_number(value_.get<double>());
    if (value_.is_string()) check_string(value_.get_ref<const std::string&>());
    if (value_.is_array()) check_array();
    if (value_.is_object()) check_object();
    if (const SchemaJson* rest =
            find(value_.is_array() ? "unevaluatedItems" : "unevaluatedProperties");
        rest != nullptr && value_.is_structured()) {
      for (const auto& part : value_.items()) {
        if (!verdict_.evaluated.contains(part.key())) check_part(*rest, part.key(), part.value());
      }
    }
    return std::move(verdict_);
  }

 private:
  const SchemaJson* find(const std::string& keyword) const {
    const auto found = schema_.find(keyword);
    return found == schema_.end() ? nullptr : &*found;
  }
  // Of a list or an object that may be absent.
  const SchemaJson& all(const char* keyword) const {
    static const SchemaJson kNone;
    const SchemaJson* found = find(keyword);
    return found != nullptr ? *found : kNone;
  }
  double number(const std::string& keyword, double otherwise) const {
    const SchemaJson* found = find(keyword);
    return found != nullptr && found->is_number() ? found->get<double>() : otherwise;
  }

  Verdict judge(const SchemaJson& schema, const Json& value) const {
    return Check(whole_, schema, value, this).run();
  }
  // The schemas that led here, the outermost first.
  std::vector<const SchemaJson*> way() const {
    std::vector<const SchemaJson*> schemas;
    if (outer_ != nullptr) schemas = outer_->way();
    schemas.push_back(&schema_);
    return schemas;
  }
  void require(bool holds, std::string_view keyword) {
    if (!holds && verdict_) verdict_.keyword = keyword;
  }
  void adopt(Verdict verdict) {
    verdict_.evaluated.merge(verdict.evaluated);
    if (!verdict && verdict_) verdict_ = std::move(verdict);
  }
  void check_part(const SchemaJson& schema, const std::string& key, const Json& part) {
    verdict_.evaluated.insert(key);
    if (Verdict verdict = judge(schema, part); !verdict) {
      adopt({verdict.keyword, '/' + key + verdict.path});
    }
  }
  void check_count(size_t count, const std::string& things) {
    require(static_cast<double>(count) >= number("min" + things, 0), "min" + things);
    require(static_cast<double>(count) <= number("max" + things, HUGE_VAL), "max" + things);
  }

  void check_constants() {
    const SchemaJson shape =
        value_.is_structured() ? SchemaJson(value_.type()) : SchemaJson(value_);
    const auto names_type = [&](const SchemaJson& name) {
      return named_type(name) & type_of(shape);
    };
    const auto is_value = [&](const SchemaJson& constant) {
      whole_.effort().spend(1 + constant.size());
      return Json(constant) == value_;
    };
    require(find("type") == nullptr || std::ranges::any_of(all("type"), names_type), "type");
    require(find("enum") == nullptr || std::ranges::any_of(all("enum"), is_value), "enum");
    require(find("const") == nullptr || is_value(all("const")), "const");
  }

  size_t count_met(const char* keyword) {
    size_t count = 0;
    for (const SchemaJson& option : all(keyword)) {
      Verdict verdict = judge(option, value_);
      if (!verdict) continue;
      ++count;
      adopt(std::move(verdict));
    }
    return count;
  }

  void check_combinations() {
    const References& references = whole_.references();
    if (all("$ref").is_string()) adopt(judge(references.resolve(all("$ref")), value_));
    for (const char* keyword : {"$dynamicRef", "$recursiveRef"}) {
      if (all(keyword).is_string()) adopt(judge(references.resolve(all(keyword), way()), value_));
    }
    for (const SchemaJson& part : all("allOf")) adopt(judge(part, value_));
    require(find("anyOf") == nullptr || count_met("anyOf") > 0, "anyOf");
    require(find("oneOf") == nullptr || count_met("oneOf") == 1, "oneOf");
    require(find("not") == nullptr || !judge(all("not"), value_), "not");
    if (find("if") == nullptr) return;
    Verdict condition = judge(all("if"), value_);
    adopt(judge(all(condition ? "then" : "else"), value_));
    if (condition) adopt(std::move(condition));
  }

  void check_number(double value) {
    const double least = number("minimum", -HUGE_VAL);
    const double most = number("maximum", HUGE_VAL);
    require(all("exclusiveMinimum") == true ? value > least : value >= least, "minimum");
    require(all("exclusiveMaximum") == true ? value < most : value <= most, "maximum");
    require(value > number("exclusiveMinimum", -HUGE_VAL), "exclusiveMinimum");
    require(value < number("exclusiveMaximum", HUGE_VAL), "exclusiveMaximum");
    if (const double step = number("multipleOf", 0); step > 0) {
      require(is_multiple(value, step) || (std::trunc(value) == value && is_multiple(1, step)),
              "multipleOf");
    }
  }

  void check_string(const std::string& text) {
    check_count(text.size() - std::ranges::count_if(text, unicode::is_continuation), "Length");
    if (all("pattern").is_string()) require(whole_.matches(all("pattern"), text), "pattern");
    if (all("format") == "regex") {
      whole_.effort().spend(100 + text.size());
      require(Searcher::is_expression(text), "format");
    }
    // For the other formats we know only their common forms.
    for (const char* format : {"date", "time", "date-time", "ipv4", "uuid"}) {
      if (all("format") == format) require(whole_.matches(*format_pattern(format), text), "format");
    }
  }

  void check_array() {
    check_count(value_.size(), "Items");
    if (all("uniqueItems") == true) {
      require(std::set<Json>(value_.begin(), value_.end()).size() == value_.size(), "uniqueItems");
    }
    size_t contained = 0;
    for (size_t index = 0; index < value_.size(); ++index) {
      const std::string key = std::to_string(index);
      if (const SchemaJson* item = item_schema(schema_, index))
        check_part(*item, key, value_[index]);
      if (find("contains") == nullptr || !judge(all("contains"), value_[index])) continue;
      ++contained;
      verdict_.evaluated.insert(key);
    }
    if (find("contains") == nullptr) return;
    require(contained > 0 || number("minContains", 1) == 0, "contains");
    check_count(contained, "Contains");
  }

  bool has_all(const SchemaJson& names) const {
    return std::ranges::all_of(names, [&](const SchemaJson& name) {
      return !name.is_string() || value_.contains(name.get<std::string>());
    });
  }

  void check_object() {
    check_count(value_.size(), "Properties");
    require(has_all(all("required")), "required");
    for (const auto& member : value_.items()) {
      require(static_cast<bool>(judge(all("propertyNames"), member.key())), "propertyNames");
      for (const SchemaJson* part : whole_.property_schemas(schema_, member.key())) {
        check_part(*part, member.key(), member.value());
      }
    }
    for (const char* keyword : {"dependencies", "dependentRequired", "dependentSchemas"}) {
      for (const auto& dependency : all(keyword).items()) {
        if (!value_.contains(dependency.key())) continue;
        require(!dependency.value().is_array() || has_all(dependency.value()), keyword);
        adopt(judge(dependency.value(), value_));
      }
    }
  }

  const Schema& whole_;
  const SchemaJson& schema_;
  const Json& value_;
  const Check* outer_;
  int depth_;
  Verdict verdict_;
};

}  // namespace

std::string find_miss(std::string_view answer, std::string_view schema) {
  try {
    const Json value = Json::parse(answer, nullptr, false);
    if (value.is_discarded()) fail("it has a number that is out of range, or is unfinished");
    check_depth(value, 0);
    Effort effort;
    const Schema whole(schema, effort);
    const Verdict verdict = Check(whole, whole.json(), value, nullptr).run();
    if (verdict) return "";
    return fmt::format("the answer does not meet the schema's \"{}\"{}{:.200}", verdict.keyword,
                       verdict.path.empty() ? "" : " at ", verdict.path);
  } catch (const Error& error) {
    return fmt::format("the answer could not be checked against the schema: {}", error.what());
  }
}

}  // namespace tensai
