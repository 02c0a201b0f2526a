#include "host/core/checkpoint/model_file.hpp"

#include <strings.h>

#include "host/core/support/fail.hpp"
#include "host/core/support/json_error.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

bool is_web_page(std::string_view bytes) {
  const std::string start(bytes.substr(0, 64));
  const char* markup = start.c_str() + std::min(start.find_first_not_of(" \t\r\n"), start.size());
  const auto opens_with = [markup](std::string_view tag) {
    return strncasecmp(markup, tag.data(), tag.size()) == 0;
  };
  return opens_with("<!doctype html") || opens_with("<html") || opens_with("<?xml");
}

}  // namespace

Mapping map_model_file(const fs::path& path) {
  Mapping mapping = Mapping::of_file(path);
  if (mapping.size() == 0) fail("{} is empty; download it again", path.string());
  if (mapping.text().starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`",
         path.string());
  }
  if (is_web_page(mapping.text())) {
    fail("{} is a web page, not the file itself; download it again", path.string());
  }
  return mapping;
}

Mapping map_weight_file(const fs::path& path, const ArrivingFiles& arriving) {
  const auto found = arriving.find(path);
  if (found == arriving.end()) return map_model_file(path);
  const auto& [header, size] = found->second;
  Mapping mapping = Mapping::anonymous(std::max(size, header.size()));
  header.copy(reinterpret_cast<char*>(mapping.data()), header.size());
  return mapping;
}

Mapping map_text_file(const fs::path& path, size_t most_bytes) {
  Mapping mapping = map_model_file(path);
  if (mapping.size() > most_bytes) {
    fail("{} has {} bytes; the limit is {}", path.string(), mapping.size(), most_bytes);
  }
  // UTF-16 has them, and so has a download that was given its full size and then cut.
  if (const size_t zero = mapping.text().find('\0'); zero != std::string_view::npos) {
    fail("{} has a zero byte at offset {}; save it as UTF-8, or download it again", path.string(),
         zero);
  }
  return mapping;
}

bool is_present(const fs::path& path) {
  std::error_code reported_on_reading;
  return fs::symlink_status(path, reported_on_reading).type() != fs::file_type::not_found;
}

void within_file(const fs::path& path, const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.string() + ':')) throw;
    fail("{}: {}", path.string(), error.what());
  }
}

std::string json_fault(const std::exception& error, bool at_end) {
  return fmt::format("not valid JSON: {:.200}{}", json_problem(error),
                     at_end ? "; if it was cut short, download it again" : "");
}

bool has_parts(const SettingsFile& file, std::string_view key) {
  const std::string prefix = std::string(key) + '.';
  const auto next = file.values().lower_bound(prefix);
  return next != file.values().end() && next->first.starts_with(prefix);
}

}  // namespace tensai
