#include "host/workbench/evaluate/perplexity.hpp"

#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "cli/status_line.hpp"
#include "cli/text_flags.hpp"
#include "host/core/support/fail.hpp"

namespace tensai::cli::perplexity_command {
namespace {

constexpr Flag kBase{"base", "REF", "also compare with this model's predictions, as stored"};

Json to_json(const PerplexityResult& result, const Chunks& chunks) {
  Json::Fields fields{{"perplexity", result.perplexity.value},
                      {"error", result.perplexity.error},
                      {"chunks", result.chunks},
                      {"ctx", chunks.length},
                      {"bos", chunks.start_with_bos},
                      {"tokens", result.tokens}};
  if (const auto& divergence = result.divergence) {
    fields.insert(fields.end(), {{"base_perplexity", divergence->base_perplexity.value},
                                 {"kl", divergence->kl.value},
                                 {"kl_error", divergence->kl.error},
                                 {"top1_agreement", divergence->top1_agreement}});
  }
  return Json::object(fields);
}

Table to_table(const PerplexityResult& result, const Chunks& chunks) {
  const auto cell = [](const Estimate& estimate, int digits) {
    return fmt::format("{0:.{2}f} +/- {1:.{2}f}", estimate.value, estimate.error, digits);
  };
  Table table{{"chunks", describe_chunks(chunks)},
              {"tokens scored", std::to_string(result.tokens)},
              {"perplexity", cell(result.perplexity, 4)}};
  if (const auto& divergence = result.divergence) {
    table.push_back({"base perplexity", cell(divergence->base_perplexity, 4)});
    table.push_back({"KL divergence", cell(divergence->kl, 6)});
    table.push_back({"top-1 agreement", fmt::format("{:.2f}%", 100 * divergence->top1_agreement)});
  }
  return table;
}

void perplexity(const Arguments& arguments) {
  ModelOptions options = text_model_options(arguments);
  const std::string text = read_as_typed(arguments.only(kTextFile));
  OpenedModel model(options, make_log(arguments));
  const Chunks chunks = cut_into_chunks(model.checkpoint(), text, chunk_options(arguments));
  std::optional<OpenedModel> base;
  if (arguments.has(kBase)) {
    options.reference = arguments.text(kBase);
    options.plan = {
        .precision = options.plan.precision == Precision::f32 ? Precision::f32 : Precision::native,
        .context = options.plan.context,
        .backends = options.plan.backends};
    base.emplace(options, make_log(arguments));
    if (cut_into_chunks(base->checkpoint(), text, chunk_options(arguments)).tokens !=
        chunks.tokens) {
      fail("{} splits the text into other tokens than the model: the base must share its tokenizer",
           options.reference);
    }
  }
  StatusLine status;
  const PerplexityResult result = measure_perplexity(
      model, base ? &*base : nullptr, chunks, [&](const PerplexityResult& so_far) {
        status.show(fmt::format("chunk {}/{}: perplexity {:.4f}", so_far.chunks, chunks.count(),
                                so_far.perplexity.value));
      });
  status.clear();
  if (arguments.has(kJson)) {
    print_line(to_json(result, chunks).text());
  } else {
    print_table(to_table(result, chunks));
  }
}

const bool kAdded =
    add_command({.name = "perplexity",
                 .summary = "Measure how well a model predicts a text, and how like a base model.",
                 .flags = {{kBase, kJson}, text_flags()},
                 .run = perplexity});

}  // namespace
}  // namespace tensai::cli::perplexity_command
