// The host's side of abi/pipeline.h: a family's pipeline, and the programs that it runs.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "host/core/engine/engine.hpp"
#include "tensai/pipeline.hpp"

namespace tensai {

// `open_picture` is for any thread, and the rest for one at a time.
class FamilyPipeline {
 public:
  using Load = std::function<std::unique_ptr<Engine>(const std::string& program)>;
  // It must not outlive the pipeline.
  using Picture = std::shared_ptr<const tensai_picture>;

  // Null if the family has none for this checkpoint. Each program is loaded when it is first run.
  static std::unique_ptr<FamilyPipeline> open(const Plugin& family, const Checkpoint& checkpoint,
                                              Load load);

  FamilyPipeline(const tensai_pipeline* table, Load load);
  FamilyPipeline(const FamilyPipeline&) = delete;
  ~FamilyPipeline() { table_.close(table_.self); }

  std::span<const char* const> programs() const { return {table_.programs, table_.program_count}; }
  std::string_view picture_marker() const { return table_.picture_marker; }
  std::string_view row_marker() const { return table_.row_marker; }
  Engine& engine(const std::string& program);
  // As an engine's. Any thread, once all programs are loaded.
  bool has_changed_files() const;

  Picture open_picture(std::string_view file) const;
  // Valid until the next call.
  FloatRows encode(const tensai_picture& picture, size_t part);

 private:
  void run(const std::string& program, std::span<const tensai_rows> inputs,
           std::span<tensai_rows> outputs);

  tensai_pipeline table_;
  Load load_;
  std::map<std::string, std::unique_ptr<Engine>> engines_;
};

}  // namespace tensai
