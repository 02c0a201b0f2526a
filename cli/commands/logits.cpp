#include "cli/command.hpp"
#include "cli/model_flags.hpp"
#include "cli/picture_flags.hpp"
#include "host/workbench/bench/logits_file.hpp"
#include "host/workbench/quantize/output_path.hpp"

namespace tensai::cli::logits_command {
namespace {

constexpr Flag kIds{"ids", "1,2,3", "the tokens to read"};
constexpr Flag kOutput{"o", "FILE", "where to write f32 [tokens, vocabulary] as .npy"};

void logits(const Arguments& arguments) {
  std::vector<Token> tokens;
  for (const std::string& id : arguments.list(kIds))
    tokens.push_back(parse_number<Token>(kIds, id));
  const std::string path = arguments.text(kOutput);
  ModelOptions options = model_options(arguments, Precision::native);
  const std::vector<PictureFile> pictures = user_pictures(arguments, options);
  OpenedModel model(options, make_log(arguments));
  check_output_spares(path, model.checkpoint());
  write_logits(model, tokens, pictures, path);
}

const bool kAdded =
    add_command({.name = "logits",
                 .summary = "Write the logits of given tokens, by default from the stored weights.",
                 .flags = {{kIds, kImage, kMmproj, kOutput}, model_flags()},
                 .run = logits});

}  // namespace
}  // namespace tensai::cli::logits_command
