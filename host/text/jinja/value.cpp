#include "host/text/jinja/value.hpp"

#include <array>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/operators.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

// Searching this many keys one by one is quicker than keeping an index.
constexpr size_t kUnindexedKeys = 8;

}  // namespace

struct Value::SharedDict : Holder {
  explicit SharedDict(Dict contents) : dict(std::move(contents)) {}

  Dict dict;
};

Value::Value(std::vector<Value> items, Flavor flavor) : Value(Items(std::move(items)), flavor) {}

Value::Value(Items items, Flavor flavor) : data_(Holder::make<List>(std::move(items), flavor)) {}

Value::Value(Dict dict) : data_(Holder::make<SharedDict>(std::move(dict))) {
  Sandbox::allocate(sizeof(SharedDict));
}

template <class Alternative>
const Alternative& Value::get(std::string_view expected) const {
  const auto* found = std::get_if<Alternative>(&data_);
  if (found == nullptr) fail_expecting(expected);
  return *found;
}

bool Value::is(Flavor flavor) const { return is_list() && list().flavor() == flavor; }

int64_t Value::integer() const {
  return is_bool() ? std::get<bool>(data_) : get<int64_t>("an integer");
}

double Value::number() const {
  return is_integer() ? static_cast<double>(integer()) : get<double>("a number");
}

const Text& Value::text() const { return get<Text>("a string"); }

List& Value::list() const { return *get<std::shared_ptr<List>>("a list"); }

const Dict& Value::dict() const {
  return get<std::shared_ptr<const SharedDict>>("a mapping")->dict;
}

Object& Value::object() const { return *get<std::shared_ptr<Object>>("a function"); }

bool Value::truthy() const {
  if (is_number()) return number() != 0;
  if (is_text()) return !text().empty();
  if (is_list()) return is(Flavor::kGenerator) || !list().items().empty();
  if (is_dict()) return dict().size() > 0;
  return is_object();
}

std::string Value::describe() const {
  if (is_object()) return fmt::format("a {}", object().type_name());
  if (is_list()) {
    constexpr std::array kFlavors{"a list", "a tuple", "a range", "a view", "a generator"};
    return kFlavors[static_cast<size_t>(list().flavor())];
  }
  if (is_dict()) return "a mapping";
  if (const auto* undefined = std::get_if<Undefined>(&data_);
      undefined && !undefined->name.empty()) {
    return fmt::format("undefined '{}'", undefined->name.view());
  }
  constexpr std::array kScalars{"undefined",  "none",    "a boolean",
                                "an integer", "a float", "a string"};
  return kScalars[data_.index()];
}

void Value::fail_expecting(std::string_view expected) const {
  fail("expected {}, found {}", expected, describe());
}

struct Items::Storage : Holder {
  void clear() override { values.clear(); }

  std::vector<Value> values;
  bool may_grow = false;  // within its capacity, so that windows stay valid
};

Items::Items(std::vector<Value> values) : storage_(Holder::make<Storage>()) {
  check_item_count(values.size());
  Sandbox::allocate(values.capacity() * sizeof(Value));
  storage_->values = std::move(values);
  values_ = storage_->values;
}

Items Items::between(size_t begin, size_t end) const {
  if (begin >= end) return {};
  Items part = *this;
  part.values_ = values_.subspan(begin, end - begin);
  return part;
}

Items& Items::operator+=(const Items& tail) {
  if (tail.empty()) return *this;
  const size_t total = size() + tail.size();
  check_item_count(total);
  const bool has_room = storage_ && storage_->may_grow &&
                        end() == std::to_address(storage_->values.end()) &&
                        storage_->values.size() + tail.size() <= storage_->values.capacity();
  if (!has_room) {
    std::vector<Value> values;
    values.reserve(total + total / 2);
    values.assign(begin(), end());
    *this = Items(std::move(values));
    storage_->may_grow = true;
    Sandbox::clear_at_end(storage_);
  }
  for (const Value& value : tail) storage_->values.push_back(value);
  values_ = std::span(storage_->values).last(total);
  return *this;
}

List::List(Items items, Flavor flavor)
    : items_(std::move(items)), flavor_(flavor), made_by_template_(Sandbox::active()) {
  Sandbox::allocate(sizeof(List));
}

void List::replace(Items items) {
  if (!made_by_template_)
    fail("a template may change only the lists that it makes, not its inputs");
  items_ = std::move(items);
}

Dict Dict::of_alternating(std::vector<Value> members) {
  Dict dict;
  for (size_t i = 0; i < members.size(); i += 2) {
    dict.set(std::move(members[i]), std::move(members[i + 1]));
  }
  return dict;
}

size_t Dict::position(std::string_view key) const {
  Sandbox::scan(key.size());
  for (size_t i = 0; i < std::min(size(), kUnindexedKeys); ++i) {
    if (entries_[i].key.is_text() && entries_[i].key.text().view() == key) return i;
  }
  const auto found = index_.find(key);
  return found == index_.end() ? size() : found->second;
}

size_t Dict::position(const Value& key) const {
  if (key.is_text()) return position(key.text().view());
  size_t i = 0;
  while (i < size() && !equal(entries_[i].key, key)) ++i;
  return i;
}

const Value* Dict::find(std::string_view key) const {
  const size_t i = position(key);
  return i < size() ? &entries_[i].value : nullptr;
}

const Value* Dict::find(const Value& key) const {
  const size_t i = position(key);
  return i < size() ? &entries_[i].value : nullptr;
}

const Value& Dict::operator[](std::string_view key) const {
  static const Value kAbsent;
  const Value* found = find(key);
  return found != nullptr ? *found : kAbsent;
}

void Dict::set(Value key, Value value) {
  if (const size_t i = position(key); i < size()) {
    entries_[i].value = std::move(value);
    return;
  }
  if (key.is_dict() || key.is(Flavor::kList)) key.fail_expecting("a key that cannot change");
  if (size() == entries_.capacity()) Sandbox::allocate(2 * size() * sizeof(Entry));
  if (size() >= kUnindexedKeys && key.is_text()) index_.emplace(key.text().view(), size());
  entries_.push_back({std::move(key), std::move(value)});
}

void Dict::clear() {
  index_.clear();
  entries_.clear();
}

Value Object::call(const Arguments& /*arguments*/) {
  fail("expected a function, found a {}", type_name());
}

void Object::print(Text& out) const { out.append(fmt::format("<{}>", type_name())); }

}  // namespace tensai::jinja
