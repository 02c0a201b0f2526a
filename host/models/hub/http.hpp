#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/models/hub/hub.hpp"
#include "tensai/error.hpp"

namespace tensai {

// A failure that another attempt may not meet.
class TransientError : public Error {
 public:
  explicit TransientError(const std::string& message, std::chrono::seconds retry_after = {})
      : Error(message), retry_after(retry_after) {}

  std::chrono::seconds retry_after;
};

struct Response {
  long status = 0;
  bool from_endpoint = false;  // and not from another origin that it redirected to
  std::chrono::seconds retry_after{};
  // By lower-case name. The hub's own (x-*) are kept from the redirects on the way.
  std::map<std::string, std::string, std::less<>> headers;

  // Empty if absent.
  std::string header(std::string_view name) const;
};

struct ClientManners {
  std::string user_agent = "tensai-host";
  std::chrono::seconds time_limit{0};  // for a whole request; 0 is none
  std::string accept = "*/*";
  bool is_direct = false;  // through no proxy
  std::string key;         // sent in place of the hub's token
};

// Undoes the %XX escapes in a part of a URL.
std::string unescape_url(std::string_view part);

using QueryString = std::vector<std::pair<std::string, std::string>>;

// Requests to one endpoint, following redirects. The token goes to the endpoint's origin and no
// other.
class HttpClient {
 public:
  using Receiver = std::function<void(const Response&, std::string_view bytes)>;

  explicit HttpClient(const HubOptions& options, const ClientManners& manners = {});

  // Stops at a redirect that describes the stored file, since the URL it leads to may be for GET
  // only.
  Response head(const std::string& path);
  // Asks for a file's bytes from `offset` on. The hub's storage wants that range even from 0, for
  // its largest files. `receiver` gets the body of a success, and may throw.
  Response get(const std::string& path, std::optional<uint64_t> offset, const Receiver& receiver,
               const QueryString& query = {});
  // A short document. Its text is empty unless the status is a success.
  std::pair<Response, std::string> read(const std::string& path);

 private:
  Response request(const std::string& path, const Receiver& receiver,
                   const QueryString& query = {});

  std::string endpoint_;
  std::string origin_;
  std::string token_;
  std::string accept_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace tensai
