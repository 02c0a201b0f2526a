#include "host/models/hub/downloader.hpp"

#include <algorithm>
#include <charconv>
#include <thread>
#include <utility>

#include "host/core/platform/mapping.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/hub/partial_file.hpp"

namespace tensai {
namespace {

using std::chrono::seconds;

constexpr seconds kLongestPause{300};  // the span of the hub's rate limits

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
bool continues(const Response& response, const std::string& etag, const RemoteFile& file,
               uint64_t offset) {
  const std::string range = response.header("content-range");
  return range.starts_with(fmt::format("bytes {}-", offset)) &&
         (!file.size || range.ends_with(fmt::format("/{}", *file.size))) &&
         (etag.empty() || etag == file.etag);
}

}  // namespace

Downloader::Downloader(std::string name, const HubOptions& options, const ClientManners& manners)
    : name_(std::move(name)), options_(options), client_(options, manners) {}

void Downloader::download(RemoteFile file, const std::filesystem::path& folder) {
  PartialFile partial(folder / file.name);
  partial.continue_version(file.etag);
  bool first = true;
  const auto attempt = [&] {
    if (!std::exchange(first, false)) {
      file = refreshed(file);
      partial.continue_version(file.etag);
    }
    download_once(file, partial);
  };
  retry(file.name, attempt, [&] { return partial.size(); });
  partial.commit();
}

std::string Downloader::download_header(const RemoteFile& file, const std::filesystem::path& folder,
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

void Downloader::receive(const RemoteFile& file, PartialFile& partial,
                         const std::function<bool()>& has_enough) {
  struct Enough {};
  const auto report = [&](bool finished) {
    if (!options_.progress || has_enough) return;
    options_.progress({.file = file.name,
                       .received = partial.size(),
                       .total = file.size.value_or(0),
                       .finished = finished,
                       .digest = is_sha256(file.etag) ? file.etag : std::string_view()});
  };
  bool started = false;
  const auto receiver = [&](const Response& response, std::string_view bytes) {
    if (!std::exchange(started, true)) {
      const bool whole = response.status != 206;
      const bool fits = whole || continues(response, version_in(response), file, partial.size());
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

void Downloader::download_once(const RemoteFile& file, PartialFile& partial) {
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
  fail("{}/{} arrived damaged: its {} should be {}; try again, or use another mirror", name_,
       file.name, hash, file.etag);
}

void Downloader::fail_with_status(const Response& response, const std::string& file) const {
  const long status = response.status;
  const bool refused = status == 401 || status == 403;
  // Elsewhere, a refusal means that a signed URL has expired, and asking the hub gives a new one.
  if (status >= 500 || status == 408 || status == 416 || status == 429 ||
      (refused && !response.from_endpoint)) {
    throw TransientError(fmt::format("HTTP {}", status), wait_asked_by(response));
  }
  if (!refused) fail("cannot download {}/{}: HTTP {}", name_, file, status);
  throw Error(explain_refusal(response));
}

void Downloader::retry(const std::string& file, const std::function<void()>& attempt,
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
