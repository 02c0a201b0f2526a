#include "cli/picture_flags.hpp"

#include "cli/input.hpp"
#include "host/inference/model/model_defaults.hpp"

namespace tensai::cli {

std::vector<PictureFile> user_pictures(const Arguments& arguments, ModelOptions& model) {
  std::vector<PictureFile> pictures;
  for (const std::string& path : arguments.all(kImage)) {
    pictures.push_back(
        {path == "-" ? "stdin" : path, std::make_shared<const std::string>(read_bytes(path))});
  }
  model.takes_pictures = !pictures.empty();
  if (arguments.has(kMmproj)) model.mmproj = arguments.text(kMmproj);
  // A GGUF that is still to be downloaded brings its projector.
  if (model.takes_pictures && model.mmproj.empty()) {
    model.mmproj =
        with_companions(model, locate_model(model.reference, model.plugin_folders)).mmproj;
  }
  return pictures;
}

}  // namespace tensai::cli
