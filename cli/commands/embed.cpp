#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cli/command.hpp"
#include "cli/embed_flags.hpp"
#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/generate/stopwatch.hpp"
#include "host/support/fail.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kEmbedModel{kModel.name, kModel.value, kModel.help,
                           "sentence-transformers/all-MiniLM-L6-v2"};
constexpr Flag kSimilarity{"sim", "", "print the cosine of each pair of texts, as a matrix"};

constexpr size_t kTextsAtOnce = 256;
constexpr size_t kMostComparedTexts = 10'000;

// The arguments, with the lines of stdin in place of a `-` or of having none.
void for_each_text(std::vector<std::string> words, const auto& take) {
  if (words.empty()) words = {"-"};
  for (size_t index = 0; index < words.size(); ++index) {
    if (words[index] == "-") {
      StdinLines lines;
      while (const auto line = lines.next()) take(*line, lines.origin());
    } else {
      check_text(words[index], "an argument");
      take(words[index], fmt::format("text {}", index + 1));
    }
  }
}

void print_vectors(Embedder& embedder, std::span<const EmbedText> texts, size_t first_index) {
  std::string lines;
  for (size_t index = 0; const Embedding& vector : embedder.embed(texts)) {
    lines += fmt::format("{{\"index\":{},\"tokens\":{},\"embedding\":[{}]}}\n", first_index + index,
                         texts[index].tokens.size(), fmt::join(vector, ","));
    ++index;
  }
  print(lines);
}

void print_similarities(const std::vector<Embedding>& vectors) {
  for (const Embedding& row : vectors) {
    std::vector<double> cosines;
    cosines.reserve(vectors.size());
    for (const Embedding& column : vectors) cosines.push_back(dot(row, column));
    print_line(fmt::format("{:.4f}", fmt::join(cosines, " ")));
  }
}

void embed(const Arguments& arguments) {
  ModelOptions model = model_options(arguments);
  model.reference = arguments.text(kEmbedModel);
  const EmbedOptions options = embed_options(arguments);
  const bool compares = arguments.has(kSimilarity);
  const Log log = make_log(arguments);

  std::optional<Embedder> embedder;  // opened once there is a text
  Stopwatch watch;
  std::vector<EmbedText> waiting;
  size_t printed = 0;
  for_each_text(arguments.operands(), [&](std::string_view text, std::string_view origin) {
    if (!embedder) {
      embedder.emplace(model, options, log);
      watch = {};
    }
    if (waiting.size() == kMostComparedTexts)
      fail("-sim compares at most {} texts", kMostComparedTexts);
    waiting.push_back(embedder->tokenize(text, origin));
    if (compares || waiting.size() < kTextsAtOnce) return;
    print_vectors(*embedder, waiting, printed);
    printed += std::exchange(waiting, {}).size();
  });
  if (!embedder) fail_usage("there is no text: give some as arguments, or as lines of stdin");
  if (compares) {
    print_similarities(embedder->embed(waiting));
  } else {
    print_vectors(*embedder, waiting, printed);
  }
  log.detail(
      fmt::format("{} texts in {:.0f} ms", printed + waiting.size(), watch.seconds() * 1000));
}

FlagList own_model_flags() {
  FlagList flags = model_flags();
  *std::ranges::find(flags, kModel.name, &Flag::name) = kEmbedModel;
  return flags;
}

const bool kAdded =
    add_command({.name = "embed",
                 .operands = "[TEXT...]",
                 .summary = "Print a vector for each argument, or for each line of stdin.",
                 .flags = {{kSimilarity}, embed_flags(), own_model_flags()},
                 .run = embed});

}  // namespace
}  // namespace tensai::cli
