#include <algorithm>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/strings.hpp"
#include "host/text/jinja/unicode.hpp"

namespace tensai::jinja {
namespace {

template <Ends Sides>
Value strip_ends(const Value& self, const Arguments& arguments) {
  return strip(self.text(), arguments.bind({{"chars", nullptr}})[0], Sides);
}

template <Ends Side>
Value has_at_end(const Value& self, const Arguments& arguments) {
  const auto matches = [&](const Value& affix) {
    const std::string_view text = self.text().view();
    const std::string_view wanted = affix.text().view();
    Sandbox::scan(wanted.size());
    return Side == Ends::kFront ? text.starts_with(wanted) : text.ends_with(wanted);
  };
  const Value affix = arguments.only("affix");
  return affix.is(Flavor::kTuple) ? std::ranges::any_of(elements(affix), matches) : matches(affix);
}

template <Case Target>
Value recase_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return change_case(self.text(), Target);
}

template <auto Split>
Value split_text(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({{"sep", nullptr}, {"maxsplit", -1}});
  return Split(self.text(), separator, limit.integer());
}

Value lines(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return split_lines(self.text());
}

Value replace_text_method(const Value& self, const Arguments& arguments) {
  const auto [old_text, new_text, count] = arguments.bind({{"old"}, {"new"}, {"count", -1}});
  return replace(self.text(), old_text.text(), new_text.text(), count.integer());
}

Value find_text(const Value& self, const Arguments& arguments) {
  const std::string_view text = self.text().view();
  const size_t offset = find(text, arguments.only("sub").text().view());
  if (offset == std::string_view::npos) return -1;
  return count_characters(text.substr(0, offset));
}

Value join_texts(const Value& self, const Arguments& arguments) {
  return join(elements(arguments.only("iterable")), self.text());
}

Value format_text(const Value& self, const Arguments& arguments) {
  return format(self.text(), arguments);
}

constexpr Builtin kTextMethods[] = {
    {"strip", strip_ends<Ends::kBoth>},
    {"lstrip", strip_ends<Ends::kFront>},
    {"rstrip", strip_ends<Ends::kBack>},
    {"startswith", has_at_end<Ends::kFront>},
    {"endswith", has_at_end<Ends::kBack>},
    {"upper", recase_method<Case::kUpper>},
    {"lower", recase_method<Case::kLower>},
    {"capitalize", recase_method<Case::kCapitalized>},
    {"title", recase_method<Case::kTitleAfterUncased>},
    {"split", split_text<split>},
    {"rsplit", split_text<split_from_end>},
    {"splitlines", lines},
    {"replace", replace_text_method},
    {"find", find_text},
    {"join", join_texts},
    {"format", format_text},
};

Value get(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", nullptr}});
  const Value* found = self.dict().find(key);
  return found != nullptr ? *found : fallback;
}

Value items_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return {pairs(self.dict()), Flavor::kView};
}

template <Value Dict::Entry::* Part>
Value parts(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  std::vector<Value> values(self.dict().size());
  std::ranges::transform(self.dict(), values.begin(), Part);
  return {std::move(values), Flavor::kView};
}

constexpr Builtin kDictMethods[] = {
    {"get", get},
    {"items", items_method},
    {"keys", parts<&Dict::Entry::key>},
    {"values", parts<&Dict::Entry::value>},
};

// A list can come to hold itself. The cycle then passes through Items that grew, and the Sandbox
// clears those at its end.
Value append(const Value& self, const Arguments& arguments) {
  self.list().replace(elements(self) += Items(std::vector{arguments.only("item")}));
  return nullptr;
}

Value pop(const Value& self, const Arguments& arguments) {
  const Items all = elements(self);
  int64_t index = arguments.bind({{"index", -1}})[0].integer();
  if (index < 0) index += std::ssize(all);
  if (index < 0 || index >= std::ssize(all)) fail("pop's index is out of range");
  const Items after = all.between(index + 1, all.size());
  self.list().replace(index == 0 ? after : all.between(0, index) += after);
  return all[index];
}

constexpr Builtin kListMethods[] = {{"append", append}, {"pop", pop}};

class BoundMethod : public Object {
 public:
  BoundMethod(Value self, Builtin::Function method) : self_(std::move(self)), method_(method) {
    Sandbox::allocate(sizeof(BoundMethod));
  }

  std::string_view type_name() const override { return "method"; }
  Value call(const Arguments& arguments) override { return method_(self_, arguments); }

 private:
  Value self_;
  Builtin::Function method_;
};

}  // namespace

Value bind_method(const Value& self, std::string_view name) {
  std::span<const Builtin> methods;
  if (self.is_text()) methods = kTextMethods;
  if (self.is_dict()) methods = kDictMethods;
  if (self.is(Flavor::kList)) methods = kListMethods;
  const Builtin::Function method = find_builtin(methods, name);
  return method != nullptr ? make_object<BoundMethod>(self, method) : Value();
}

}  // namespace tensai::jinja
