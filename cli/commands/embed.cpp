#include <fmt/format.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/embed_flags.hpp"
#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/generate/stopwatch.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kEmbedModel{kModel.name, kModel.value, kModel.help,
                           "sentence-transformers/all-MiniLM-L6-v2"};
constexpr Flag kSimilarity{"sim", "", "print the cosine of each pair of texts, as a matrix"};

struct Text {
  std::string origin;
  std::string text;
};

std::vector<Text> read_texts(const Arguments& arguments) {
  std::vector<Text> texts;
  for (const std::string& word : arguments.operands()) {
    check_text(word, "an argument");
    texts.push_back({fmt::format("text {}", texts.size() + 1), word});
  }
  if (!texts.empty()) return texts;
  for (size_t number = 1; auto line = read_line(); ++number) {
    if (!line->empty()) texts.push_back({fmt::format("line {}", number), std::move(*line)});
  }
  if (texts.empty()) fail_usage("there is no text: give some as arguments, or as lines of stdin");
  return texts;
}

void print_vectors(Embedder& embedder, std::span<const EmbedText> texts) {
  constexpr size_t kTextsAtOnce = 256;
  for (size_t index = 0; index < texts.size();) {
    std::string lines;
    for (const Embedding& vector :
         embedder.embed(texts.subspan(index, std::min(kTextsAtOnce, texts.size() - index)))) {
      lines += fmt::format("{{\"index\":{},\"tokens\":{},\"embedding\":[{}]}}\n", index,
                           texts[index].tokens.size(), fmt::join(vector, ","));
      ++index;
    }
    print(lines);
  }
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
  const std::vector<Text> texts = read_texts(arguments);

  const Log log = make_log(arguments);
  Embedder embedder(model, options, log);
  const Stopwatch watch;
  std::vector<EmbedText> tokens;
  tokens.reserve(texts.size());
  for (const auto& [origin, text] : texts) tokens.push_back(embedder.tokenize(text, origin));
  if (arguments.has(kSimilarity)) {
    print_similarities(embedder.embed(tokens));
  } else {
    print_vectors(embedder, tokens);
  }
  log.detail(fmt::format("{} texts in {:.0f} ms", texts.size(), watch.seconds() * 1000));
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
