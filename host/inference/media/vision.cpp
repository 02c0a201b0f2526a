#include "host/inference/media/vision.hpp"

#include "host/core/support/fail.hpp"
#include "host/models/hub/digest.hpp"

namespace tensai {

PictureReader Vision::reader(const std::string& owner) {
  return {std::string(pipeline_->picture_marker()), std::string(pipeline_->row_marker()),
          [this, owner](const PictureFile& file) { return read(file, owner); }};
}

void Vision::load_programs() {
  for (const char* program : pipeline_->programs()) pipeline_->engine(program);
}

// A file is decoded here to refuse a damaged one before its request is accepted. The pixels are not
// kept, since they are large and the picture may be in the prefix cache.
std::shared_ptr<const Picture> Vision::read(const PictureFile& file, const std::string& owner) {
  constexpr size_t kMostKnown = 512;
  Digest digest("SHA256");
  digest.add(*file.bytes);
  const std::pair key(owner, digest.finish());
  // One at a time also bounds the memory for pixels.
  const std::scoped_lock lock(mutex_);
  if (!known_.contains(key)) {
    const FamilyPipeline::Picture opened = open(file);
    if (known_.size() == kMostKnown) known_.clear();
    known_[key] = {.digest = key.second,
                   .text = opened->text,
                   .part_rows = {opened->part_rows, opened->part_rows + opened->part_count}};
  }
  auto picture = std::make_shared<Picture>(known_[key]);
  picture->file = file;
  return picture;
}

FamilyPipeline::Picture Vision::open(const PictureFile& file) const {
  try {
    return pipeline_->open_picture(*file.bytes);
  } catch (const Error& error) {
    fail("{}: {}", file.origin, error.what());
  }
}

FloatRows Vision::encode(const Picture& picture, size_t part) {
  if (!open_ || open_digest_ != picture.digest) {
    open_.reset();
    open_ = open(picture.file);
    open_digest_ = picture.digest;
  }
  return pipeline_->encode(*open_, part);
}

size_t MediaFeeder::next_span(size_t position) const {
  return std::ranges::upper_bound(spans_, position, {}, &MediaSpan::end) - spans_.begin();
}

size_t MediaFeeder::readable_end(size_t position) const {
  size_t next = next_span(position);
  if (next == encoded_) ++next;
  return next < spans_.size() ? std::max(position, spans_[next].first) : SIZE_MAX;
}

bool MediaFeeder::needs_encoding(size_t position, size_t tokens) const {
  return next_span(position) != encoded_ && readable_end(position) < position + tokens;
}

void MediaFeeder::encode_next(size_t position, Vision& vision) {
  const size_t next = next_span(position);
  const FloatRows rows = vision.encode(*spans_[next].picture, spans_[next].part);
  rows_.assign(rows.values.begin(), rows.values.end());
  ones_.assign(rows.count(), 1);
  encoded_ = next;
}

std::span<const InputRows> MediaFeeder::inputs(size_t position, size_t tokens) {
  if (next_span(position) != encoded_) return {};
  const MediaSpan& span = spans_[encoded_];
  const size_t first = std::max(position, span.first);
  const size_t end = std::min(position + tokens, span.end());
  if (first >= end) return {};
  const auto part_of = [&](std::string_view name, std::span<const float> values) {
    const size_t width = values.size() / span.count;
    return InputRows{name, first - position, width,
                     values.subspan((first - span.first) * width, (end - first) * width)};
  };
  inputs_ = {part_of(TENSAI_MEDIA_ROWS, rows_), part_of(TENSAI_IS_MEDIA, ones_)};
  return inputs_;
}

}  // namespace tensai
