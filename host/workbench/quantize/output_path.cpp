#include "host/workbench/quantize/output_path.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "host/core/support/fail.hpp"
#include "host/models/hub/names.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

void refuse_if_same(const fs::path& output, const fs::path& input) {
  if (std::error_code absent; fs::equivalent(input, output, absent)) {
    fail("{} is also an input: give the output another name", output.string());
  }
}

}  // namespace

void check_output_path(const fs::path& output, const fs::path& input) {
  std::error_code error;
  const fs::file_status status = fs::status(output, error);
  if (!fs::status_known(status)) fail("cannot write {}: {}", output.string(), error.message());
  if (output.empty()) fail("the output's name is empty");
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail("cannot write {}: it is not a file", output.string());
  }
  refuse_if_same(output, input);
  if (access((output.parent_path() / ".").c_str(), W_OK) != 0) {
    fail("cannot write {}: {}", output.string(), std::strerror(errno));
  }
}

void check_output_spares(const fs::path& output, const Checkpoint& model) {
  if (model.container() == Container::gguf) {
    for (const std::string& part : split_parts(model.path())) refuse_if_same(output, part);
    return;
  }
  std::error_code unreadable;
  for (const fs::path& file : fs::directory_iterator(model.path(), unreadable)) {
    if (file.extension() != ".gguf") refuse_if_same(output, file);
  }
}

}  // namespace tensai
