// Values as bytes, between processes of the same program on machines of the same byte order.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "host/core/support/fail.hpp"

namespace tensai {

// A type that is more than its bytes has a member `void fields(auto& wire) { wire(a, b); }`, which
// serves both directions.
template <class Value, class Wire>
concept HasFields = requires(Value& value, Wire& wire) { value.fields(wire); };

template <class Value>
concept Resizable = requires(Value& value) { value.resize(0); };

class WireWriter {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  void raw(std::span<const std::byte> bytes) {
    bytes_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  const std::string& bytes() const { return bytes_; }

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (HasFields<Value, WireWriter>) {
      const_cast<Value&>(value).fields(*this);
    } else if constexpr (Resizable<Value>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      static_assert(std::is_trivially_copyable_v<Value>);
      raw(std::as_bytes(std::span(&value, 1)));
    }
  }

  std::string bytes_;
};

class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  template <class Value>
  Value take() {
    Value value{};
    get(value);
    return value;
  }
  void raw(std::span<std::byte> bytes) {
    expect(bytes.size());
    std::copy_n(reinterpret_cast<const std::byte*>(rest_.data()), bytes.size(), bytes.data());
    rest_.remove_prefix(bytes.size());
  }

 private:
  void expect(size_t bytes) const {
    if (bytes > rest_.size()) fail("a message from another process is cut short");
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (HasFields<Value, WireReader>) {
      value.fields(*this);
    } else if constexpr (Resizable<Value>) {
      const auto count = take<size_t>();
      expect(count);
      value.resize(count);
      for (auto& item : value) get(item);
    } else {
      raw(std::as_writable_bytes(std::span(&value, 1)));
    }
  }

  std::string_view rest_;
};

}  // namespace tensai
