#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/core/checkpoint/gguf_format.hpp"
#include "host/core/platform/atomic_file.hpp"
#include "tensai/encodings.hpp"
#include "tensai/node.hpp"

namespace tensai {

// A GGUF's keys and values. Readers insist on a key's exact type, which is that of the C++ value.
class GgufMetadata {
 public:
  template <class Value>
  void set(std::string_view key, const Value& value) {
    std::string& bytes = encoded[std::string(key)] = {};
    append(bytes, type_of<Value>());
    append(bytes, value);
  }
  // The value of an unsigned key, or the first of a list.
  std::optional<uint32_t> count(std::string_view key) const;

  template <class Value>
  static void append(std::string& bytes, const Value& value) {
    if constexpr (type_of<Value>() == gguf::ValueType::string) {
      append(bytes, uint64_t{std::string_view(value).size()});
      bytes += value;
    } else if constexpr (type_of<Value>() == gguf::ValueType::list) {
      using Item = Value::value_type;
      append(bytes, type_of<Item>());
      append(bytes, uint64_t{value.size()});
      for (const Item& item : value) append(bytes, item);
    } else {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }

  // By key: the bytes of the type and of the value.
  std::map<std::string, std::string, std::less<>> encoded;

 private:
  template <class Value>
  static constexpr gguf::ValueType type_of() {
    using enum gguf::ValueType;
    if constexpr (std::is_convertible_v<Value, std::string_view>) return string;
    if constexpr (std::is_class_v<Value>) return list;
    if constexpr (std::same_as<Value, bool>) return flag;
    if constexpr (std::same_as<Value, uint8_t>) return u8;
    if constexpr (std::same_as<Value, float>) return f32;
    if constexpr (std::same_as<Value, double>) return f64;
    if constexpr (std::same_as<Value, int32_t>) return i32;
    return sizeof(Value) == sizeof(uint64_t) ? u64 : u32;
  }
};

struct GgufTensor {
  std::string name;
  Shape shape;
  const Encoding* encoding;

  size_t bytes() const { return encoding->bytes(element_count(shape)); }
};

// Writes a GGUF as an AtomicFile, which describes the calls.
class GgufWriter {
 public:
  // Writes the header. From then on the temporary file is a valid GGUF, full of zeros. It is no
  // more readable than the `sources` of its contents.
  GgufWriter(const std::filesystem::path& path, const GgufMetadata& metadata,
             std::span<const GgufTensor> tensors, std::vector<std::filesystem::path> sources);

  std::filesystem::path temporary_path() const { return file_->temporary_path(); }
  // At `offset` within the tensor.
  void write(size_t tensor, size_t offset, std::span<const std::byte> bytes) const {
    file_->write(starts_[tensor] + offset, bytes);
  }
  void flush(size_t tensor) const {
    file_->flush(starts_[tensor], starts_[tensor + 1] - starts_[tensor]);
  }
  void commit() { file_->commit(); }

 private:
  std::vector<size_t> starts_;  // of each tensor, and the file's end
  std::optional<AtomicFile> file_;
};

}  // namespace tensai
