#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/status_line.hpp"
#include "cli/text_flags.hpp"
#include "host/workbench/evaluate/collect.hpp"
#include "host/workbench/quantize/output_path.hpp"

namespace tensai::cli::imatrix_command {
namespace {

constexpr Flag kOutput{"o", "FILE", "where to write the importance matrix, a GGUF"};

void imatrix(const Arguments& arguments) {
  ModelOptions options = text_model_options(arguments);
  options.plan.entry = "hidden";
  options.plan.exposes_matmuls = true;
  const std::filesystem::path output = arguments.text(kOutput);
  const std::filesystem::path text_file = arguments.only(kTextFile);
  const std::string text = read_as_typed(text_file);
  check_output_path(output, text_file);
  OpenedModel model(options, make_log(arguments));
  check_output_spares(output, model.checkpoint());
  const Chunks chunks = cut_into_chunks(model.checkpoint(), text, chunk_options(arguments));

  StatusLine status;
  ImportanceMatrix matrix = collect_importance(
      model, chunks, options.plugin_folders,
      [&](size_t done) { status.show(fmt::format("chunk {}/{}", done, chunks.count())); });
  status.clear();
  matrix.text_name = text_file.filename();
  std::vector<std::filesystem::path> sources = model.checkpoint().file_paths();
  if (text_file != "-") sources.push_back(text_file);
  matrix.write(output, std::move(sources));
  print_line(fmt::format("{}: {} tensors, from {}", output.string(), matrix.sums.size(),
                         describe_chunks(chunks)));
  for (const auto& [name, sums] : matrix.sums) {
    if (const auto unused = std::ranges::count(sums.counts, 0); unused != 0) {
      remark(fmt::format("{}: the text never reached {} of {} experts; a longer one would", name,
                         unused, sums.counts.size()));
    }
  }
}

const bool kAdded =
    add_command({.name = "imatrix",
                 .summary = "Measure over a text which weights matter, for `quantize -imatrix`.",
                 .flags = {{kOutput}, text_flags()},
                 .run = imatrix});

}  // namespace
}  // namespace tensai::cli::imatrix_command
