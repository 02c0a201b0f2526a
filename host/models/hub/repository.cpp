#include "host/models/hub/repository.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/digest.hpp"

namespace tensai {
namespace {

// The hub describes a file that it stores elsewhere in headers of its own, on the redirect.
std::string described_by(const Response& response, const char* linked, const char* plain) {
  return response.header(response.headers.contains(linked) ? linked : plain);
}

std::string etag_of(const Response& response) {
  std::string etag = described_by(response, "x-linked-etag", "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

std::optional<uint64_t> size_of(const Response& response) {
  const std::string text = described_by(response, "x-linked-size", "content-length");
  uint64_t size = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), size).ec != std::errc{}) return {};
  return size;
}

}  // namespace

void Repository::prefer_commit(const std::string& commit) {
  if (!is_git_name(commit)) return;
  revision_ = commit;
  if (!find(kConfigFile)) revision_ = "main";
}

std::optional<RemoteFile> Repository::find(const std::string& file) {
  std::optional<RemoteFile> found;
  retry(file, [&] { found = find_once(file); });
  return found;
}

std::string Repository::path_of(const std::string& file) const {
  return fmt::format("{}/resolve/{}/{}", name(), revision_, file);
}

std::optional<RemoteFile> Repository::find_once(const std::string& file) {
  const Response response = client().head(path_of(file));
  if (response.status == 404) return std::nullopt;
  if (response.status >= 400) fail_with_status(response, file);
  if (const std::string commit = response.header("x-repo-commit");
      revision_ == "main" && is_git_name(commit)) {
    revision_ = commit;
  }
  return RemoteFile{.name = file, .etag = etag_of(response), .size = size_of(response)};
}

std::vector<std::string> Repository::list_ggufs() {
  std::vector<std::string> files;
  constexpr char kWhat[] = "its list of files";
  retry(kWhat, [&] {
    const auto [response, document] = client().read("api/models/" + name());
    if (response.status / 100 != 2) fail_with_status(response, kWhat);
    const auto description = nlohmann::json::parse(document, nullptr, false);
    if (!description.contains("siblings")) fail("the hub sent no list of {}'s files", name());
    for (const auto& sibling : description["siblings"]) {
      if (!sibling.contains("rfilename")) continue;
      const auto* file = sibling["rfilename"].get_ptr<const std::string*>();
      if (file != nullptr && file->ends_with(".gguf") && is_confined(*file)) files.push_back(*file);
    }
  });
  std::ranges::sort(files);
  return files;
}

// A mirror that names no commit may have replaced the file meanwhile.
RemoteFile Repository::refreshed(const RemoteFile& file) {
  return find_once(file.name).value_or(file);
}

std::string Repository::version_in(const Response& response) const { return etag_of(response); }

std::string Repository::explain_refusal(const Response& response) const {
  const bool is_gated = response.header("x-error-code") == "GatedRepo";
  const std::string licence = text("accept its licence at https://huggingface.co/", name());
  if (options().token.empty()) {
    return fmt::format(
        "{} {} (HTTP {}), and no token was found: {}set HF_TOKEN or run `hf auth login`", name(),
        is_gated ? "is gated" : "is misspelled, private, gated or blocked", response.status,
        is_gated ? licence + ", then " : "check the name, or ");
  }
  if (response.status == 401) {
    return fmt::format(
        "the hub did not accept the token for {} (HTTP 401): check the name, then renew the token "
        "and set HF_TOKEN or run `hf auth login`",
        name());
  }
  return fmt::format("the token has no access to {} (HTTP 403): with the token's account, {}{}",
                     name(), licence,
                     is_gated ? "" : ", and let the token read gated repositories");
}

}  // namespace tensai
