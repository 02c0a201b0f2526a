#include <array>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/access.hpp"
#include "host/text/jinja/builtins.hpp"
#include "host/text/jinja/printing.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

// The same as in Jinja's sandbox.
constexpr size_t kMaxRange = 100'000;

Value range(const Arguments& arguments) {
  auto [start, stop, step] = arguments.bind({{"start"}, {"stop", nullptr}, {"step", 1}});
  if (arguments.positional.size() == 1) stop = std::exchange(start, 0);
  const int64_t end = stop.integer();
  const int64_t stride = step.integer();
  if (stride == 0) fail("a range's step cannot be zero");
  std::vector<Value> values;
  for (int64_t i = start.integer(); stride > 0 ? i < end : i > end;) {
    if (values.size() == kMaxRange) {
      throw LimitError(fmt::format("passed the limit of {} items in a range", kMaxRange));
    }
    values.emplace_back(i);
    if (__builtin_add_overflow(i, stride, &i)) break;
  }
  values.shrink_to_fit();
  return {std::move(values), Flavor::kRange};
}

// Python's dict(): an optional mapping or list of pairs, then keywords.
Dict gather(const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail("expected at most one argument without a name");
  Dict dict;
  for (const Value& given : arguments.positional) {
    for (const Value& pair : given.is_dict() ? Items(pairs(given.dict())) : given.list().items()) {
      if (length(pair) != 2) fail("expected pairs of key and value");
      dict.set(item(pair, 0), item(pair, 1));
    }
  }
  for (const auto& [key, value] : arguments.keywords) dict.set(key, value);
  return dict;
}

Value make_dict(const Arguments& arguments) { return gather(arguments); }

Value make_namespace(const Arguments& arguments) {
  const std::shared_ptr<Object> made = Holder::make<Namespace>(gather(arguments));
  Sandbox::clear_at_end(made);
  return made;
}

Value raise_exception(const Arguments& arguments) {
  fail("{}", to_text(arguments.only("message")).view());
}

class Function : public Object {
 public:
  explicit Function(Value (*function)(const Arguments&)) : function_(function) {}

  std::string_view type_name() const override { return "function"; }
  Value call(const Arguments& arguments) override { return function_(arguments); }

 private:
  Value (*function_)(const Arguments&);
};

class FormatNow : public Object {
 public:
  explicit FormatNow(std::time_t now) : now_(now) {}

  std::string_view type_name() const override { return "function"; }

  Value call(const Arguments& arguments) override {
    const Text format = arguments.only("format").text();
    std::tm local{};
    localtime_r(&now_, &local);
    std::array<char, 1024> bytes;
    Sandbox::step(bytes.size() + format.size());
    // The added space tells an empty result from one that does not fit.
    const std::string pattern = std::string(format.view()) + ' ';
    const size_t size = std::strftime(bytes.data(), bytes.size(), pattern.c_str(), &local);
    if (size == 0) fail("strftime_now's result must be under {} bytes", bytes.size());
    return Text({bytes.data(), size - 1}, format.source());
  }

 private:
  std::time_t now_;
};

}  // namespace

Dict global_functions(std::time_t now) {
  Dict globals;
  globals.set("range", make_object<Function>(range));
  globals.set("dict", make_object<Function>(make_dict));
  globals.set("namespace", make_object<Function>(make_namespace));
  globals.set("raise_exception", make_object<Function>(raise_exception));
  globals.set("strftime_now", make_object<FormatNow>(now));
  return globals;
}

}  // namespace tensai::jinja
