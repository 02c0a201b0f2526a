#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "host/core/support/marked_text.hpp"

namespace tensai::jinja {

enum class Source : char { kTemplate, kRequest };

// A string that knows the Source of each byte: a window on a shared buffer, whose bytes never move
// or change once written. Joining writes into the spare room at either end of a buffer, so a string
// built piece by piece costs linear time. Only joining leaves such room, so a Text that is the
// result of a join must stay on one thread; any other may be shared.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Source source = Source::kTemplate);

  std::string_view view() const;
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Text between(size_t begin, size_t end) const;
  Text from(size_t begin) const { return between(begin, size_); }

  // kRequest if any byte is the request's.
  Source source() const;
  MarkedText marked() const;

  Text& operator+=(const Text& tail);
  void append(std::string_view bytes, Source source = Source::kTemplate);

 private:
  struct Buffer;

  std::string_view sources() const;
  bool has_room_before(size_t bytes) const;
  bool has_room_after(size_t bytes) const;
  void move_to_larger_buffer(size_t tail_bytes);
  void write(size_t offset, const Text& piece);

  std::shared_ptr<Buffer> buffer_;
  uint32_t begin_ = 0;
  uint32_t size_ = 0;
};

}  // namespace tensai::jinja
