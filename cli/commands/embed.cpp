#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cli/command.hpp"
#include "cli/embed_flags.hpp"
#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/model/stopwatch.hpp"

namespace tensai::cli::embed_command {
namespace {

constexpr Flag kEmbedModel{kModel.name, kModel.value, kModel.help,
                           "sentence-transformers/all-MiniLM-L6-v2"};
constexpr Flag kSimilarity{"sim", "", "print the cosine of each pair of texts, as a matrix"};

constexpr size_t kTextsAtOnce = 256;
constexpr size_t kMostComparedTexts = 10'000;

struct InputText {
  std::string_view text;
  std::string origin;  // names it in messages
  size_t index;        // among the arguments and lines, of which the blank ones count too
};

// The arguments, with the lines of stdin in place of a `-` or of having none.
void for_each_text(std::vector<std::string> words, const auto& take) {
  if (words.empty()) words = {"-"};
  size_t next = 0;
  for (size_t place = 0; place < words.size(); ++place) {
    if (words[place] == "-") {
      const size_t first = next;
      StdinLines lines;
      while (const auto line = lines.next()) {
        next = first + lines.number();
        take(InputText{*line, lines.origin(), next - 1});
      }
    } else {
      check_text(words[place], "an argument");
      take(InputText{words[place], fmt::format("text {}", place + 1), next++});
    }
  }
}

struct Waiting {
  std::vector<EmbedText> texts;
  std::vector<size_t> indices;
};

void print_vectors(Embedder& embedder, const Waiting& waiting) {
  std::string lines;
  for (size_t place = 0; const Embedding& vector : embedder.embed(waiting.texts)) {
    lines +=
        fmt::format("{{\"index\":{},\"tokens\":{},\"embedding\":[{}]}}\n", waiting.indices[place],
                    waiting.texts[place].tokens.size(), fmt::join(vector, ","));
    ++place;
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
  refuse_model_as_text(arguments);
  ModelOptions model = model_options(arguments);
  model.reference = arguments.text(kEmbedModel);
  const EmbedOptions options = embed_options(arguments);
  const bool compares = arguments.has(kSimilarity);
  const Log log = make_log(arguments);

  std::optional<Embedder> embedder;  // opened once there is a text
  Stopwatch watch;
  Waiting waiting;
  size_t count = 0;
  for_each_text(arguments.operands(), [&](const InputText& input) {
    if (!embedder) {
      embedder.emplace(model, options, log);
      watch = {};
    }
    if (compares && count == kMostComparedTexts)
      fail("-sim compares at most {} texts", kMostComparedTexts);
    if (compares && input.index != count) {
      fail("{} follows a blank line, so the matrix's rows would not match the lines: remove it",
           input.origin);
    }
    ++count;
    waiting.texts.push_back(embedder->tokenize(input.text, input.origin));
    waiting.indices.push_back(input.index);
    if (!compares && count % kTextsAtOnce == 0)
      print_vectors(*embedder, std::exchange(waiting, {}));
  });
  if (!embedder) fail_usage("there is no text: give some as arguments, or as lines of stdin");
  if (compares) {
    print_similarities(embedder->embed(waiting.texts));
  } else {
    print_vectors(*embedder, waiting);
  }
  log.detail(fmt::format("{} texts in {:.0f} ms", count, watch.seconds() * 1000));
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
}  // namespace tensai::cli::embed_command
