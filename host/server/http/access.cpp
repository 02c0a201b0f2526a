#include "host/server/http/access.hpp"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cctype>

#include "host/server/http/api_error.hpp"
#include "host/text/jinja/printing.hpp"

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

std::string digest_of(std::string_view text) {
  std::string bytes(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(bytes.data()));
  return bytes;
}

// Digests are compared, so that the time tells nothing of the key's length either.
bool same_secret(std::string_view left, std::string_view right) {
  return CRYPTO_memcmp(digest_of(left).data(), digest_of(right).data(), SHA256_DIGEST_LENGTH) == 0;
}

// The key that the request sends and the server accepts, or empty. Without keys it accepts any.
std::string_view accepted_key(const HttpRequest& request, const AccessOptions& options) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view authorization = request.header("authorization");
  const bool is_bearer = same_but_for_case(authorization.substr(0, kScheme.size()), kScheme);
  for (const std::string_view sent :
       {is_bearer ? authorization.substr(kScheme.size()) : "", request.header("x-api-key")}) {
    const auto is_sent = [&](const std::string& key) { return same_secret(sent, key); };
    if (options.api_keys.empty() ? !sent.empty() : std::ranges::any_of(options.api_keys, is_sent)) {
      return sent;
    }
  }
  return "";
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
  headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE";
  headers["Access-Control-Allow-Headers"] = request.header("access-control-request-headers");
  headers["Access-Control-Max-Age"] = "600";
}

void check_key(const HttpRequest& request, const AccessOptions& options) {
  if (options.api_keys.empty() || !accepted_key(request, options).empty()) return;
  refuse({401, "invalid_api_key"},
         "the API key is missing or wrong: send the server's as `Authorization: Bearer KEY`");
}

bool may_manage(const HttpRequest& request, const AccessOptions& options) {
  // What a proxy on this machine passes on comes from loopback too.
  const auto is_sent = [&](const char* name) { return request.headers.contains(name); };
  const bool is_passed_on =
      is_sent("forwarded") || is_sent("x-forwarded-for") || is_sent("x-real-ip") || is_sent("via");
  const bool names_loopback = [&] {
    const std::string name = without_port(request.header("host"));
    return name.empty() || name == "0.0.0.0" || same_but_for_case(name, "localhost") ||
           is_own_address(name, false);
  }();
  return !options.api_keys.empty() || (request.is_from_loopback && names_loopback && !is_passed_on);
}

std::string owner_of(const HttpRequest& request, const Field& body, const AccessOptions& options) {
  std::vector<Field> names{body["cache_salt"], body["user"], body["safety_identifier"]};
  if (body["metadata"].value().is_dict()) names.push_back(body["metadata"]["user_id"]);
  std::string owner = digest_of(accepted_key(request, options));
  for (const Field& name : names) {
    if (name) owner += digest_of(text(name.path(), jinja::to_json(name.value()).view()));
  }
  return owner;
}

}  // namespace tensai
