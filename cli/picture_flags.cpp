#include "cli/picture_flags.hpp"

#include "cli/input.hpp"

namespace tensai::cli {

std::vector<PictureFile> user_pictures(const Arguments& arguments, ModelOptions& model) {
  std::vector<PictureFile> pictures;
  for (const std::string& path : arguments.all(kImage)) {
    pictures.push_back(
        {path == "-" ? "stdin" : path, std::make_shared<const std::string>(read_bytes(path))});
  }
  model.takes_pictures = !pictures.empty();
  if (arguments.has(kMmproj)) model.mmproj = arguments.text(kMmproj);
  return pictures;
}

}  // namespace tensai::cli
