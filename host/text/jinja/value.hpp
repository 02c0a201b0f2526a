#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "host/text/jinja/holder.hpp"
#include "host/text/jinja/text.hpp"

namespace tensai::jinja {

class Dict;
class Items;
class List;
class Object;
struct Arguments;

struct Undefined {
  Text name;  // what was looked for, if known
};

// Python's kinds of sequence, as far as a template can tell them apart.
enum class Flavor { kList, kTuple, kRange, kView, kGenerator };

// A Python value. Copies of a list, mapping or object refer to the same one.
class Value {
 public:
  enum class Kind { kUndefined, kNone, kBool, kInteger, kFloat, kText, kList, kDict, kObject };

  Value() = default;
  Value(Undefined undefined) : data_(std::move(undefined)) {}
  Value(std::nullptr_t) : data_(nullptr) {}
  Value(std::same_as<bool> auto flag) : data_(flag) {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Value(Integer integer) : data_(static_cast<int64_t>(integer)) {}
  Value(double number) : data_(number) {}
  Value(Text text) : data_(std::move(text)) {}
  Value(std::vector<Value> items, Flavor flavor = Flavor::kList);
  Value(Items items, Flavor flavor = Flavor::kList);
  Value(Dict dict);
  Value(std::shared_ptr<Object> object) : data_(std::move(object)) {}

  Kind kind() const { return static_cast<Kind>(data_.index()); }
  bool is_undefined() const { return kind() == Kind::kUndefined; }
  bool is_none() const { return kind() == Kind::kNone; }
  bool is_bool() const { return kind() == Kind::kBool; }
  // As in Python, booleans are integers.
  bool is_integer() const { return kind() == Kind::kInteger || is_bool(); }
  bool is_number() const { return kind() == Kind::kFloat || is_integer(); }
  bool is_text() const { return kind() == Kind::kText; }
  bool is_list() const { return kind() == Kind::kList; }
  bool is_dict() const { return kind() == Kind::kDict; }
  bool is_object() const { return kind() == Kind::kObject; }
  bool is(Flavor flavor) const;

  // Each of these throws an Error if the value is of another kind.
  int64_t integer() const;
  double number() const;
  const Text& text() const;
  List& list() const;
  const Dict& dict() const;
  Object& object() const;

  // The Object of that class, or null.
  template <class Derived>
  Derived* as() const {
    return is_object() ? dynamic_cast<Derived*>(&object()) : nullptr;
  }

  bool truthy() const;
  // For errors: "a string", "undefined 'name'".
  std::string describe() const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  template <class Alternative>
  const Alternative& get(std::string_view expected) const;

  struct SharedDict;

  std::variant<Undefined, std::nullptr_t, bool, int64_t, double, Text, std::shared_ptr<List>,
               std::shared_ptr<const SharedDict>, std::shared_ptr<Object>>
      data_;
};

// A window on shared values, which grows into spare room as Text does.
class Items {
 public:
  Items() = default;
  explicit Items(std::vector<Value> values);

  const Value* begin() const { return values_.data(); }
  const Value* end() const { return begin() + size(); }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  const Value& operator[](size_t index) const { return values_[index]; }
  Items between(size_t begin, size_t end) const;

  Items& operator+=(const Items& tail);

 private:
  struct Storage;

  std::shared_ptr<Storage> storage_;
  std::span<const Value> values_;
};

class List : public Holder {
 public:
  List(Items items, Flavor flavor);

  const Items& items() const { return items_; }
  Flavor flavor() const { return flavor_; }
  // Throws unless the template made this list: its inputs may be shared with other threads.
  void replace(Items items);

 private:
  Items items_;
  Flavor flavor_;
  bool made_by_template_;
};

// A mapping that keeps its keys in order of arrival.
class Dict {
 public:
  struct Entry {
    Value key;
    Value value;
  };

  // From key, value, key, value...
  static Dict of_alternating(std::vector<Value> members);

  const Entry* begin() const { return entries_.data(); }
  const Entry* end() const { return begin() + size(); }
  size_t size() const { return entries_.size(); }

  // Null if absent.
  const Value* find(std::string_view key) const;
  const Value* find(const Value& key) const;
  // Undefined if absent.
  const Value& operator[](std::string_view key) const;

  void set(Value key, Value value);
  void set(std::string_view key, Value value) { set(Text(key), std::move(value)); }
  void clear();

 private:
  // Each gives size() if the key is absent.
  size_t position(std::string_view key) const;
  size_t position(const Value& key) const;

  std::vector<Entry> entries_;
  std::map<std::string_view, size_t> index_;  // of string keys, past the first few
};

// A value with behaviour of its own: a function, a namespace, a loop's state.
class Object : public Holder {
 public:
  virtual std::string_view type_name() const = 0;
  // Undefined if there is none.
  virtual Value attribute(std::string_view /*name*/) { return {}; }
  virtual Value call(const Arguments& arguments);
  virtual void print(Text& out) const;
};

template <class Derived, class... Parts>
Value make_object(Parts&&... parts) {
  return std::shared_ptr<Object>(Holder::make<Derived>(std::forward<Parts>(parts)...));
}

// What namespace() makes: the one value whose attributes can be assigned.
class Namespace : public Object {
 public:
  explicit Namespace(Dict attributes) : attributes_(std::move(attributes)) {}

  std::string_view type_name() const override { return "namespace"; }
  Value attribute(std::string_view name) override { return attributes_[name]; }
  void clear() override { attributes_.clear(); }
  void set(const Text& name, Value value) { attributes_.set(name, std::move(value)); }

 private:
  Dict attributes_;
};

// A JSON integer beyond 64 bits, such as a schema's bound. It prints exactly but has no arithmetic.
class LargeInteger : public Object {
 public:
  explicit LargeInteger(Text digits) : digits_(std::move(digits)) {}

  std::string_view type_name() const override { return "very large integer"; }
  void print(Text& out) const override { out += digits_; }

 private:
  Text digits_;
};

}  // namespace tensai::jinja
