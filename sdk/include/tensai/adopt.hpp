// Reads a struct from the other side of the ABI, which may have been built with fewer fields.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

#include "tensai/error.hpp"

namespace tensai {

// A copy, in which the fields that the other side lacks are zero.
template <class Struct>
Struct adopt(const Struct* foreign) {
  Struct copy{};
  std::memcpy(&copy, foreign, std::min<size_t>(foreign->struct_size, sizeof copy));
  return copy;
}

// The same for a table that lives as long as the process, as the result does. Fails if it ends
// before `last`, the last field that it had in ABI 1.0. Any thread.
template <class Table, class Field>
const Table& adopt_table(const void* pointer, Field Table::* last, std::string_view name) {
  const auto* foreign = static_cast<const Table*>(pointer);
  if (foreign->struct_size >= sizeof(Table)) return *foreign;
  static std::mutex mutex;
  static std::map<const Table*, Table> copies;
  const std::scoped_lock lock(mutex);
  const Table& copy = copies.try_emplace(foreign, adopt(foreign)).first->second;
  const auto* end = reinterpret_cast<const char*>(&(copy.*last) + 1);
  if (copy.struct_size < end - reinterpret_cast<const char*>(&copy)) {
    throw Error(text("states a struct_size of ", copy.struct_size, ", not sizeof(", name, ")"));
  }
  return copy;
}

}  // namespace tensai
