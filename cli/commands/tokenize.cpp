#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai::cli::tokenize_command {
namespace {

constexpr Flag kFile{"file", "FILE", "read the text from here"};

std::string input_text(const Arguments& arguments) {
  if (!arguments.has(kFile)) return join_words(arguments.operands(), [] { return read_text("-"); });
  if (!arguments.operands().empty()) fail_usage("give -file or a text, not both");
  return read_text(arguments.only(kFile));
}

void tokenize(const Arguments& arguments) {
  refuse_model_as_text(arguments);
  const std::string text = input_text(arguments);
  const Checkpoint checkpoint =
      open_for_text(arguments.text(kModel), make_log(arguments), plugin_folders(arguments));
  print_line(Json(Tokenizer::load(checkpoint).encode_plain(text)).text());
}

const bool kAdded =
    add_command({.name = "tokenize",
                 .operands = "[TEXT...]",
                 .summary = "Print the token ids of a text, a file or stdin as a JSON list.",
                 .flags = {{kFile, kModel, kPlugins, kVerbose}},
                 .run = tokenize});

}  // namespace
}  // namespace tensai::cli::tokenize_command
