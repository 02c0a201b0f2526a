#include "host/hub/repository.hpp"

#include <algorithm>
#include <charconv>
#include <thread>
#include <utility>

#include "host/hub/partial_file.hpp"
#include "host/support/fail.hpp"

namespace tensai {
namespace {

using std::chrono::seconds;

constexpr int kAttempts = 5;
constexpr seconds kLongestPause{300};  // the span of the hub's rate limits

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

// Whether a 206 carries the rest of this very file.
bool continues(const Response& response, const RemoteFile& file, uint64_t offset) {
  const std::string range = response.header("content-range");
  const std::string etag = etag_of(response);
  return range.starts_with(fmt::format("bytes {}-", offset)) &&
         (!file.size || range.ends_with(fmt::format("/{}", *file.size))) &&
         (etag.empty() || etag == file.etag);
}

}  // namespace

Repository::Repository(std::string name, const HubOptions& options)
    : name_(std::move(name)), options_(options), client_(options) {}

std::optional<RemoteFile> Repository::find(const std::string& file) {
  std::optional<RemoteFile> found;
  retry(file, [&] { found = find_once(file); }, [] { return 0; });
  return found;
}

void Repository::download(RemoteFile file, const std::filesystem::path& folder) {
  PartialFile partial(folder / file.name);
  partial.continue_version(file.etag);
  bool first = true;
  const auto attempt = [&] {
    // A mirror that names no commit may have replaced the file meanwhile.
    if (!std::exchange(first, false)) {
      file = find_once(file.name).value_or(file);
      partial.continue_version(file.etag);
    }
    download_once(file, partial);
  };
  retry(file.name, attempt, [&] { return partial.size(); });
  partial.commit();
}

std::string Repository::path_of(const std::string& file) const {
  return fmt::format("{}/resolve/{}/{}", name_, revision_, file);
}

std::optional<RemoteFile> Repository::find_once(const std::string& file) {
  const Response response = client_.head(path_of(file));
  if (response.status == 404) return std::nullopt;
  if (response.status >= 400) fail_with_status(response, file);
  if (const std::string commit = response.header("x-repo-commit");
      revision_ == "main" && is_git_name(commit)) {
    revision_ = commit;
  }
  return RemoteFile{.name = file, .etag = etag_of(response), .size = size_of(response)};
}

void Repository::receive(const RemoteFile& file, PartialFile& partial) {
  const auto report = [&](bool finished) {
    if (!options_.progress) return;
    options_.progress({.file = file.name,
                       .received = partial.size(),
                       .total = file.size.value_or(0),
                       .finished = finished});
  };
  bool started = false;
  const auto receiver = [&](const Response& response, std::string_view bytes) {
    if (!std::exchange(started, true)) {
      const bool whole = response.status != 206;
      const bool fits = whole || continues(response, file, partial.size());
      if (whole || !fits) partial.restart();
      if (!fits) throw TransientError("the server sent other bytes than those asked for");
    }
    if (file.size && partial.size() + bytes.size() > *file.size) {
      partial.restart();
      throw TransientError(fmt::format("the server sent more than the {} bytes due", *file.size));
    }
    partial.append(bytes);
    report(false);
  };

  Response response;
  try {
    response = client_.get(path_of(file.name), partial.size(), receiver);
  } catch (...) {
    if (started) report(true);
    throw;
  }
  if (started) report(true);
  if (response.status == 416) partial.restart();
  if (response.status / 100 != 2) fail_with_status(response, file.name);
}

void Repository::download_once(const RemoteFile& file, PartialFile& partial) {
  const bool resumed = partial.size() > 0;
  if (partial.size() != file.size) receive(file, partial);
  if (file.size && partial.size() != *file.size) {
    throw TransientError(fmt::format("{} of {} bytes arrived", partial.size(), *file.size));
  }
  if (!is_sha256(file.etag)) return;
  if (const std::string found = partial.sha256(); found != file.etag) {
    partial.restart();
    if (resumed) throw TransientError("the resumed file has the wrong SHA-256");
    fail("{}/{} arrived damaged: its SHA-256 should be {} but is {}; try again or set HF_ENDPOINT",
         name_, file.name, file.etag, found);
  }
}

void Repository::fail_with_status(const Response& response, const std::string& file) const {
  const long status = response.status;
  const bool refused = status == 401 || status == 403;
  // Elsewhere, a refusal means that a signed URL has expired, and asking the hub gives a new one.
  if (status >= 500 || status == 408 || status == 416 || status == 429 ||
      (refused && !response.from_endpoint)) {
    throw TransientError(fmt::format("HTTP {}", status), response.retry_after);
  }
  if (!refused) fail("cannot download {}/{}: HTTP {}", name_, file, status);

  const std::string code = response.header("x-error-code");
  const std::string licence = fmt::format("accept its licence at https://huggingface.co/{}", name_);
  if (options_.token.empty()) {
    fail("{} {} (HTTP {}), and no token was found: {}set HF_TOKEN or run `hf auth login`", name_,
         code == "GatedRepo" ? "is gated" : "is misspelled, private, gated or blocked", status,
         code == "GatedRepo" ? licence + ", then " : "check the name, or ");
  }
  if (status == 401) {
    fail(
        "the hub did not accept the token for {} (HTTP 401): check the name, then renew the token "
        "and set HF_TOKEN or run `hf auth login`",
        name_);
  }
  fail("the token has no access to {} (HTTP 403): with the token's account, {}{}", name_, licence,
       code == "GatedRepo" ? "" : ", and let the token read gated repositories");
}

void Repository::retry(const std::string& file, const std::function<void()>& attempt,
                       const std::function<uint64_t()>& received) const {
  uint64_t furthest = received();
  for (int failures = 0;;) {
    try {
      attempt();
      return;
    } catch (const TransientError& error) {
      if (received() > furthest) {
        furthest = received();
        failures = 0;
      }
      if (++failures == kAttempts) {
        fail("cannot download {}/{} after {} attempts: {}; run again to go on from here", name_,
             file, kAttempts, error.what());
      }
      const seconds pause =
          std::clamp(error.retry_after, seconds(1 << (failures - 1)), kLongestPause);
      if (options_.notice) {
        options_.notice(
            fmt::format("{}: {}; trying again in {} s", file, error.what(), pause.count()));
      }
      options_.pause ? options_.pause(pause) : std::this_thread::sleep_for(pause);
    }
  }
}

}  // namespace tensai
