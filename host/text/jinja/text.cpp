#include "host/text/jinja/text.hpp"

#include <algorithm>

#include "host/text/jinja/sandbox.hpp"

namespace tensai::jinja {
namespace {

constexpr char kRequestMark = static_cast<char>(Source::kRequest);
constexpr char kTemplateMark = static_cast<char>(Source::kTemplate);

}  // namespace

struct Text::Buffer {
  Buffer(size_t room_before, size_t room_after)
      : capacity(room_before + room_after), first(room_before), last(room_before) {
    Sandbox::allocate(2 * capacity);
    storage = std::make_unique_for_overwrite<char[]>(2 * capacity);
  }

  char* bytes() const { return storage.get(); }
  char* sources() const { return storage.get() + capacity; }

  size_t capacity;
  size_t first;  // [first, last) has been written
  size_t last;
  std::unique_ptr<char[]> storage;
};

Text::Text(std::string_view bytes, Source source) {
  if (bytes.empty()) return;
  check_text_size(bytes.size());
  buffer_ = std::make_shared<Buffer>(0, bytes.size());
  append(bytes, source);
}

std::string_view Text::view() const {
  return empty() ? "" : std::string_view(buffer_->bytes() + begin_, size_);
}

std::string_view Text::sources() const {
  return empty() ? "" : std::string_view(buffer_->sources() + begin_, size_);
}

Text Text::between(size_t begin, size_t end) const {
  if (begin >= end) return {};
  Text part = *this;
  part.begin_ += static_cast<uint32_t>(begin);
  part.size_ = static_cast<uint32_t>(end - begin);
  return part;
}

Source Text::source() const {
  return !sources().contains(kRequestMark) ? Source::kTemplate : Source::kRequest;
}

MarkedText Text::marked() const {
  MarkedText result{.text = std::string(view())};
  const std::string_view marks = sources();
  for (size_t begin = marks.find(kRequestMark); begin != std::string_view::npos;) {
    const size_t end = std::min(marks.find(kTemplateMark, begin), marks.size());
    result.plain.push_back({begin, end});
    begin = marks.find(kRequestMark, end);
  }
  return result;
}

Text& Text::operator+=(const Text& tail) {
  if (tail.empty()) return *this;
  if (empty()) return *this = tail;
  check_text_size(size() + tail.size());
  if (!has_room_after(tail.size())) {
    if (tail.has_room_before(size())) {
      Text joined = tail;
      joined.begin_ -= size_;
      joined.size_ += size_;
      joined.write(0, *this);
      return *this = std::move(joined);
    }
    move_to_larger_buffer(tail.size());
  }
  write(size_, tail);
  size_ += tail.size_;
  return *this;
}

void Text::append(std::string_view bytes, Source source) {
  if (bytes.empty()) return;
  check_text_size(size() + bytes.size());
  if (!has_room_after(bytes.size())) move_to_larger_buffer(bytes.size());
  bytes.copy(buffer_->bytes() + buffer_->last, bytes.size());
  std::fill_n(buffer_->sources() + buffer_->last, bytes.size(), static_cast<char>(source));
  buffer_->last += bytes.size();
  size_ += static_cast<uint32_t>(bytes.size());
}

bool Text::has_room_before(size_t bytes) const {
  return buffer_ && begin_ == buffer_->first && bytes <= begin_;
}

bool Text::has_room_after(size_t bytes) const {
  return buffer_ && begin_ + size_ == buffer_->last && bytes <= buffer_->capacity - buffer_->last;
}

void Text::move_to_larger_buffer(size_t tail_bytes) {
  const size_t total = size() + tail_bytes;
  const size_t spare = total / 2 + 32;
  // A long tail is the sign of a string that grows at its front.
  const size_t room_before = tail_bytes > size() ? spare : 0;
  Text moved;
  moved.buffer_ = std::make_shared<Buffer>(room_before, total + spare);
  moved.begin_ = static_cast<uint32_t>(room_before);
  moved.size_ = size_;
  moved.write(0, *this);
  *this = std::move(moved);
}

void Text::write(size_t offset, const Text& piece) {
  const size_t at = begin_ + offset;
  piece.view().copy(buffer_->bytes() + at, piece.size());
  piece.sources().copy(buffer_->sources() + at, piece.size());
  buffer_->first = std::min(buffer_->first, at);
  buffer_->last = std::max(buffer_->last, at + piece.size());
}

}  // namespace tensai::jinja
