#include "host/models/hub/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <utility>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr int kMaxRedirects = 10;

using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

std::string part_of(const Url& url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

// Scheme, host and port, which is also all of a URL that is safe to print. Empty if it is no URL.
std::string origin_of(const std::string& address) {
  const Url url(curl_url(), curl_url_cleanup);
  if (curl_url_set(url.get(), CURLUPART_URL, address.c_str(), 0) != CURLUE_OK) return "";
  return fmt::format("{}://{}:{}", part_of(url, CURLUPART_SCHEME), part_of(url, CURLUPART_HOST),
                     part_of(url, CURLUPART_PORT, CURLU_DEFAULT_PORT));
}

std::string escape(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), curl_free);
  std::string name = escaped.get();
  // A registry's routes have a bare colon in a digest.
  if (name.starts_with("sha256%3A")) name.replace(6, 3, ":");
  return name;
}

std::string target_of(const std::string& path, const QueryString& query) {
  std::string target;
  for (const std::filesystem::path& name : std::filesystem::path(path))
    target += '/' + escape(name);
  char separator = '?';
  for (const auto& [name, value] : query) {
    target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, escape(value));
  }
  return target;
}

// What libcurl's callback needs during one request.
struct Exchange {
  CURL* curl;
  const HttpClient::Receiver& receiver;
  Response& response;
  bool described = false;
  std::exception_ptr failure;

  void describe() {
    if (std::exchange(described, true)) return;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    response.retry_after = std::chrono::seconds(seconds);
    std::erase_if(response.headers, [](const auto& kept) { return !kept.first.starts_with("x-"); });
    curl_header* header = nullptr;
    while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr) {
      std::string name = header->name;
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
      response.headers.emplace(name, header->value);
    }
  }

  static size_t receive(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    try {
      exchange.describe();
      if (exchange.response.status / 100 == 2) exchange.receiver(exchange.response, {bytes, size});
      return size;
    } catch (...) {
      exchange.failure = std::current_exception();  // it must not unwind through C
      return CURL_WRITEFUNC_ERROR;
    }
  }
};

[[noreturn]] void fail_in_transport(CURLcode code, const std::string& origin, const char* detail) {
  const std::string reason =
      fmt::format("{}: {}", origin, *detail != '\0' ? detail : curl_easy_strerror(code));
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      fail("{}; CURL_CA_BUNDLE or SSL_CERT_FILE names the certificates to trust", reason);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      fail("the server redirects to an address that is not safe to follow: {}", reason);
    default:
      throw TransientError(reason);
  }
}

}  // namespace

std::string unescape_url(std::string_view part) {
  if (part.empty()) return "";
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> bytes(
      curl_easy_unescape(nullptr, part.data(), static_cast<int>(part.size()), &size), curl_free);
  return {bytes.get(), static_cast<size_t>(size)};
}

std::string Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpClient::HttpClient(const HubOptions& options, const ClientManners& manners)
    : endpoint_(options.endpoint.substr(0, options.endpoint.find_last_not_of('/') + 1)),
      origin_(origin_of(endpoint_)),
      token_(manners.key.empty() ? options.token : manners.key),
      accept_(manners.accept),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) fail("libcurl did not start");
  const bool secure = origin_.starts_with("https:");
  if (!secure && !origin_.starts_with("http:")) {
    fail("HF_ENDPOINT should be a URL that starts with https:// or http://");
  }
  if (!std::ranges::all_of(options.token,
                           [](unsigned char byte) { return std::isgraph(byte) != 0; })) {
    fail("the Hugging Face token holds a space or an unprintable character; copy it afresh");
  }
  CURL* curl = curl_.get();
  const long timeout = options.stall_timeout.count();
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, manners.user_agent.c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, manners.time_limit.count());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Exchange::receive);
  if (manners.is_direct) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  if (!options.ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, options.ca_bundle.c_str());
}

Response HttpClient::head(const std::string& path) {
  curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_RANGE, nullptr);
  return request(path, {});
}

Response HttpClient::get(const std::string& path, std::optional<uint64_t> offset,
                         const Receiver& receiver, const QueryString& query) {
  const std::string range = fmt::format("{}-", offset.value_or(0));
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(curl_.get(), CURLOPT_RANGE, offset ? range.c_str() : nullptr);
  return request(path, receiver, query);
}

std::pair<Response, std::string> HttpClient::read(const std::string& path) {
  constexpr size_t kLongestDocument = 8 << 20;
  std::string document;
  Response response = get(path, std::nullopt, [&](const Response&, std::string_view bytes) {
    if (document.size() + bytes.size() > kLongestDocument) {
      fail("{}/{} has more than {} bytes", origin_, path, kLongestDocument);
    }
    document += bytes;
  });
  return {std::move(response), std::move(document)};
}

Response HttpClient::request(const std::string& path, const Receiver& receiver,
                             const QueryString& query) {
  CURL* curl = curl_.get();
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, ("Accept: " + accept_).c_str()), curl_slist_free_all);
  if (!token_.empty())
    curl_slist_append(headers.get(), ("Authorization: Bearer " + token_).c_str());
  std::string url = endpoint_ + target_of(path, query);
  Response response;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    const std::string origin = origin_of(url);
    response.from_endpoint = origin == origin_;
    Exchange exchange{.curl = curl, .receiver = receiver, .response = response};
    std::array<char, CURL_ERROR_SIZE> detail{};
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, response.from_endpoint ? headers.get() : nullptr);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
    const CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
    if (exchange.failure) std::rethrow_exception(exchange.failure);
    if (code != CURLE_OK) fail_in_transport(code, origin, detail.data());
    exchange.describe();

    const char* target = nullptr;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &target);
    if (target == nullptr || (!receiver && response.headers.contains("x-linked-size"))) {
      return response;
    }
    url = target;
  }
  fail("{} redirects more than {} times for {}", origin_, kMaxRedirects, path);
}

}  // namespace tensai
