// Who may use the server. The checks throw an ApiError.
#pragma once

#include <string>
#include <vector>

#include "host/server/http/fields.hpp"
#include "host/server/http/http.hpp"

namespace tensai {

struct AccessOptions {
  std::vector<std::string> api_keys;  // empty: none is needed
  std::vector<std::string> hosts;     // names in Host, besides localhost; "*" is any
  std::vector<std::string> origins;   // of other sites' pages; "*" is any
  bool any_address = false;           // whether Host may be an address other than loopback
};

// A page on another site can reach a local port, directly or by pointing its own name at it.
void check_host(const HttpRequest& request, const AccessOptions& options);
// Adds the CORS headers for an origin that is allowed.
void check_origin(const HttpRequest& request, const AccessOptions& options, Headers& headers);

// Takes a bearer token or x-api-key.
void check_key(const HttpRequest& request, const AccessOptions& options);

// Whether a request that passed `check_key` may have models downloaded and deleted.
bool may_manage(const HttpRequest& request, const AccessOptions& options);

// Tells clients apart, by their key and by the fields in which a body names its user or a salt.
std::string owner_of(const HttpRequest& request, const Field& body, const AccessOptions& options);

}  // namespace tensai
