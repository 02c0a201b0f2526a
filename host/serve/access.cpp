#include "host/serve/access.hpp"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "host/serve/api_error.hpp"

namespace tensai {
namespace {

bool same_but_for_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, [](uint8_t one, uint8_t other) {
    return std::tolower(one) == std::tolower(other);
  });
}

bool is_listed(std::string_view name, const std::vector<std::string>& list) {
  return std::ranges::any_of(
      list, [&](const std::string& item) { return item == "*" || same_but_for_case(item, name); });
}

std::string without_port(std::string_view host) {
  if (host.starts_with('[')) return std::string(host.substr(1, host.find(']') - 1));
  return std::string(host.substr(0, host.rfind(':')));
}

bool is_own_address(const std::string& name, bool any_address) {
  if (in_addr address{}; inet_pton(AF_INET, name.c_str(), &address) == 1) {
    return any_address || name.starts_with("127.");
  }
  in6_addr address{};
  return inet_pton(AF_INET6, name.c_str(), &address) == 1 &&
         (any_address || IN6_IS_ADDR_LOOPBACK(&address));
}

// Digests are compared, so that the time tells nothing of the key's length either.
bool same_secret(std::string_view left, std::string_view right) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(left).data(), digest(right).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace

void check_host(const HttpRequest& request, const AccessOptions& options) {
  // A browser always sends it.
  if (!request.headers.contains("host")) return;
  const std::string name = without_port(request.header("host"));
  if (same_but_for_case(name, "localhost") || is_listed(name, options.hosts) ||
      is_own_address(name, options.any_address)) {
    return;
  }
  refuse({403, "foreign_host"},
         "the Host '{0:.255}' is not this server's: allow it with "
         "-allow-host {0:.255}",
         name);
}

void check_origin(const HttpRequest& request, const AccessOptions& options, Headers& headers) {
  const std::string_view origin = request.header("origin");
  const auto is_own = [&](std::string scheme) {
    return same_but_for_case(origin, scheme.append(request.header("host")));
  };
  if (origin.empty() || is_own("http://") || is_own("https://")) return;
  if (!is_listed(origin, options.origins)) {
    refuse({403, "foreign_origin"},
           "pages from {0:.255} may not use this server: allow them with -allow-origin {0:.255}",
           origin);
  }
  headers["Access-Control-Allow-Origin"] = origin;
  headers["Access-Control-Expose-Headers"] = "Retry-After";
  headers["Vary"] = "Origin";
  if (request.method != "OPTIONS") return;
  headers["Access-Control-Allow-Methods"] = "GET, POST";
  headers["Access-Control-Allow-Headers"] = request.header("access-control-request-headers");
  headers["Access-Control-Max-Age"] = "600";
}

void check_key(const HttpRequest& request, const AccessOptions& options) {
  if (options.api_key.empty()) return;
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view authorization = request.header("authorization");
  const bool is_bearer = same_but_for_case(authorization.substr(0, kScheme.size()), kScheme);
  if (is_bearer && same_secret(authorization.substr(kScheme.size()), options.api_key)) return;
  if (same_secret(request.header("x-api-key"), options.api_key)) return;
  refuse({401, "invalid_api_key"},
         "the API key is missing or wrong: send the server's as `Authorization: Bearer KEY`");
}

}  // namespace tensai
