#include "host/models/hub/repository.hpp"

#include <algorithm>
#include <charconv>
#include <thread>
#include <utility>

#include "host/core/platform/mapping.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/hub/cache.hpp"
#include "host/models/hub/partial_file.hpp"

namespace tensai {
namespace {

using std::chrono::seconds;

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

// The hub says how long its limit lasts as `RateLimit: "resolvers";r=0;t=SECONDS`.
seconds wait_asked_by(const Response& response) {
  const std::string limit = response.header("ratelimit");
  const size_t time = limit.find("t=", limit.find("r=0"));
  int left = 0;
  if (response.status == 429 && time != std::string::npos) {
    std::from_chars(&limit[time + 2], limit.data() + limit.size(), left);
  }
  return std::max(response.retry_after, seconds(left));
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

void Repository::prefer_commit(const std::string& commit) {
  if (!is_git_name(commit)) return;
  revision_ = commit;
  if (!find(kConfigFile)) revision_ = "main";
}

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

std::string Repository::download_header(const RemoteFile& file, const std::filesystem::path& folder,
                                        std::optional<size_t> (*header_size)(std::string_view)) {
  constexpr uint64_t kFirstLook = 256 << 10;
  constexpr uint64_t kLongestHeader = 128 << 20;
  if (!file.size) return "";
  PartialFile partial(folder / file.name);
  partial.continue_version(file.etag);
  std::optional<std::string> header;
  uint64_t next_look = 0;
  // Each look reads from the start, so they get ever further apart.
  const auto has_enough = [&] {
    if (partial.size() < next_look && partial.size() != file.size) return false;
    next_look = std::max(2 * partial.size(), kFirstLook);
    const Mapping start = Mapping::of_file(partial.path());
    if (const auto size = header_size(start.text())) header = start.text().substr(0, *size);
    return header || partial.size() >= std::min(*file.size, kLongestHeader);
  };
  const auto attempt = [&] {
    if (!has_enough()) receive(file, partial, has_enough);
  };
  retry(file.name, attempt, [&] { return partial.size(); });
  return header.value_or("");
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

void Repository::receive(const RemoteFile& file, PartialFile& partial,
                         const std::function<bool()>& has_enough) {
  struct Enough {};
  const auto report = [&](bool finished) {
    if (!options_.progress || has_enough) return;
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
    if (has_enough && has_enough()) throw Enough();
  };

  Response response;
  try {
    response = client_.get(path_of(file.name), partial.size(), receiver);
  } catch (const Enough&) {
    return;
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
  const bool is_large = is_sha256(file.etag);
  if (!is_large && !is_git_name(file.etag)) return;
  if (is_large ? partial.sha256() == file.etag : matches_etag(partial.path(), file.etag)) return;
  partial.restart();
  const char* hash = is_large ? "SHA-256" : "Git SHA-1";
  if (resumed) throw TransientError(fmt::format("the resumed file has the wrong {}", hash));
  fail("{}/{} arrived damaged: its {} should be {}; try again or set HF_ENDPOINT", name_, file.name,
       hash, file.etag);
}

void Repository::fail_with_status(const Response& response, const std::string& file) const {
  const long status = response.status;
  const bool refused = status == 401 || status == 403;
  // Elsewhere, a refusal means that a signed URL has expired, and asking the hub gives a new one.
  if (status >= 500 || status == 408 || status == 416 || status == 429 ||
      (refused && !response.from_endpoint)) {
    throw TransientError(fmt::format("HTTP {}", status), wait_asked_by(response));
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
      if (options_.attempts == 1) throw;
      if (++failures == options_.attempts) {
        fail("cannot download {}/{} after {} attempts: {}; run again to go on from here", name_,
             file, failures, error.what());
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
