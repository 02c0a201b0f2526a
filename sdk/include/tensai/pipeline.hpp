// abi/pipeline.h for a family's author. That header explains the fields.
#pragma once

#include <functional>
#include <memory>

#include "tensai/abi/pipeline.h"
#include "tensai/family.hpp"

namespace tensai {

struct FloatRows {
  std::span<const float> values;
  size_t width = 0;

  size_t count() const { return width == 0 ? 0 : values.size() / width; }
  std::span<const float> operator[](size_t row) const { return values.subspan(row * width, width); }

  static FloatRows from_abi(const tensai_rows& rows) {
    return {{rows.values, rows.count * rows.width}, rows.width};
  }
  tensai_rows abi(const char* name) const { return {name, values.data(), count(), width}; }
};

class Runner {
 public:
  using Inputs = std::initializer_list<std::pair<const char*, FloatRows>>;

  explicit Runner(const tensai_runner* host) : host_(adopt(host)) {}

  // The results are valid until the same program runs again.
  std::vector<FloatRows> run(const char* program, Inputs inputs,
                             std::initializer_list<const char*> outputs) const {
    std::vector<tensai_rows> given;
    for (const auto& [name, rows] : inputs) given.push_back(rows.abi(name));
    std::vector<tensai_rows> wanted;
    for (const char* name : outputs) wanted.push_back({name});
    check(host_.run(host_.self, program, given.data(), given.size(), wanted.data(), wanted.size()));
    std::vector<FloatRows> results(wanted.size());
    std::ranges::transform(wanted, results.begin(), FloatRows::from_abi);
    return results;
  }

 private:
  tensai_runner host_;
};

struct OpenedPicture {
  std::string text;
  std::vector<uint32_t> part_rows;
  std::function<FloatRows(size_t part, const Runner& runner)> encode;
};

struct Pipeline {
  std::vector<const char*> programs;
  std::string picture_marker;
  std::string row_marker;
  std::function<OpenedPicture(std::span<const std::byte> file)> open_picture;
};

namespace detail {

struct ExportedPicture {
  OpenedPicture picture;
  tensai_picture table{
      .struct_size = sizeof table,
      .part_count = static_cast<uint32_t>(picture.part_rows.size()),
      .part_rows = picture.part_rows.data(),
      .text = picture.text.c_str(),
      .self = this,
      .encode =
          [](void* self, uint32_t part, const tensai_runner* runner, tensai_rows* out) {
            return guarded([&] {
              *out =
                  static_cast<ExportedPicture*>(self)->picture.encode(part, Runner(runner)).abi("");
            });
          },
      .close = [](void* self) { delete static_cast<ExportedPicture*>(self); }};
};

struct ExportedPipeline {
  Pipeline pipeline;
  tensai_pipeline table{
      .struct_size = sizeof table,
      .program_count = static_cast<uint32_t>(pipeline.programs.size()),
      .programs = pipeline.programs.data(),
      .picture_marker = pipeline.picture_marker.c_str(),
      .row_marker = pipeline.row_marker.c_str(),
      .self = this,
      .open_picture =
          [](void* self, const void* bytes, uint64_t size, const tensai_picture** out) {
            return guarded([&] {
              OpenedPicture opened = static_cast<ExportedPipeline*>(self)->pipeline.open_picture(
                  {static_cast<const std::byte*>(bytes), size});
              *out = &(new ExportedPicture{std::move(opened)})->table;
            });
          },
      .close = [](void* self) { delete static_cast<ExportedPipeline*>(self); }};
};

}  // namespace detail
}  // namespace tensai
