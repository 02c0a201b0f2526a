#pragma once

#include <mutex>

#include "host/core/engine/family_pipeline.hpp"
#include "host/text/format/pictures.hpp"

namespace tensai {

// A model's way from picture files to rows for its text model.
class Vision {
 public:
  explicit Vision(std::unique_ptr<FamilyPipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  // Any thread may use it. A picture that the same owner has sent lately is not decoded again.
  PictureReader reader(const std::string& owner);

  bool has_changed_files() const { return pipeline_->has_changed_files(); }

  // These two are for the thread that steps the model.
  void load_programs();
  // Valid until the next call.
  FloatRows encode(const Picture& picture, size_t part);

 private:
  std::shared_ptr<const Picture> read(const PictureFile& file, const std::string& owner);
  FamilyPipeline::Picture open(const PictureFile& file) const;

  std::unique_ptr<FamilyPipeline> pipeline_;
  std::mutex mutex_;
  // By owner and digest, and without their files. With one list for all, the time that a request
  // takes would tell whether someone else has sent its picture.
  std::map<std::pair<std::string, std::string>, Picture> known_;
  // The one whose parts are being encoded.
  std::string open_digest_;
  FamilyPipeline::Picture open_;
};

// Nothing for a model without one.
inline std::optional<PictureReader> picture_reader(Vision* vision, const std::string& owner = "") {
  return vision != nullptr ? std::optional(vision->reader(owner)) : std::nullopt;
}

// Encodes a prompt's pictures a part at a time, as its tokens are read.
class MediaFeeder {
 public:
  MediaFeeder() = default;
  explicit MediaFeeder(std::vector<MediaSpan> spans) : spans_(std::move(spans)) {}

  std::span<const MediaSpan> spans() const { return spans_; }
  // Where reading on from `position` must stop, at a part that is not encoded. SIZE_MAX if nowhere.
  size_t readable_end(size_t position) const;
  // Whether the next part after `position` starts within so many tokens, and is not encoded.
  bool needs_encoding(size_t position, size_t tokens) const;
  void encode_next(size_t position, Vision& vision);
  // For a feed of so many tokens from `position`. Valid until the next call.
  std::span<const InputRows> inputs(size_t position, size_t tokens);

 private:
  // The index of the first span that ends after `position`, or their count.
  size_t next_span(size_t position) const;

  std::vector<MediaSpan> spans_;
  size_t encoded_ = SIZE_MAX;  // the span that `rows_` are for
  std::vector<float> rows_;
  std::vector<float> ones_;
  std::array<InputRows, 2> inputs_{};
};

}  // namespace tensai
