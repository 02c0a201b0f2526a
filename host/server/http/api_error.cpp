#include "host/server/http/api_error.hpp"

#include "host/server/http/json.hpp"

namespace tensai {

HttpResponse error_response(const Fault& fault, std::string_view message) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const char* type = fault.status >= 500   ? "server_error"
                     : fault.status == 429 ? "rate_limit_error"
                                           : "invalid_request_error";
  const Json error{{"message", message},
                   {"type", type},
                   {"param", or_null(fault.param)},
                   {"code", or_null(fault.code)}};
  HttpResponse response{fault.status, dump({{"error", error}})};
  if (fault.status == 429 || fault.status == 503) response.headers["Retry-After"] = "1";
  if (fault.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  }
}

HttpResponse out_of_request_memory() {
  return error_response(
      {503, "out_of_memory"},
      "other requests hold the memory for requests: try again shortly, or raise -request-memory");
}

}  // namespace tensai
