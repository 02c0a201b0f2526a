#include "host/server/service/routes.hpp"

#include "host/server/service/page.hpp"

namespace tensai {
namespace {

// Null if there is none.
const Route* find_route(std::string_view path) {
  for (const auto routes : {openai_routes(), anthropic_routes(), ollama_routes(), own_routes()}) {
    for (const Route& route : routes) {
      if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) {
        return &route;
      }
    }
  }
  return nullptr;
}

[[noreturn]] void refuse_path(std::string_view path) {
  const bool is_api = path.starts_with("/api/")
                          ? !path.contains("/v1/") && !path.starts_with("/api/api/")
                          : path.starts_with("/v1/") && !path.starts_with("/v1/v1/") &&
                                !path.starts_with("/v1/api/");
  refuse({404, "unknown_url"}, "there is nothing at {:.200}: {}", path,
         is_api ? "that part of the API is not served"
                : "give OpenAI's clients this server's URL with /v1, and Anthropic's and Ollama's "
                  "without");
}

void check_method(const HttpRequest& head, std::string_view wanted, Headers& headers) {
  if (head.method == wanted || (head.method == "HEAD" && wanted == "GET")) return;
  headers["Allow"] = wanted == "GET" ? "GET, HEAD" : wanted;
  refuse({405}, "{:.200} takes {}, not {:.20}", head.path, headers["Allow"], head.method);
}

void check_encoding(const HttpRequest& head) {
  const std::string_view encoding = head.header("content-encoding");
  if (encoding.empty() || encoding == "identity") return;
  refuse({415}, "the body's Content-Encoding is {:.40}: send it uncompressed", encoding);
}

}  // namespace

HttpResponse Routes::health() const {
  try {
    site_.pool.check_health();
  } catch (const ApiError& error) {
    return error_response(error.fault(), error.what());
  }
  return {.body = R"({"status":"ok"})"};
}

std::optional<HttpResponse> Routes::screen(const HttpRequest& head, Headers& headers) {
  ++site_.requests;
  try {
    check_host(head, access_);
    check_origin(head, access_, headers);
    if (head.method == "OPTIONS") return HttpResponse{.content_type = "text/plain"};
    if (auto response = head.path == "/health" ? health() : page_file(head.path)) {
      check_method(head, "GET", headers);
      return response;
    }
    check_key(head, access_);
    const Route* route = find_route(head.path);
    if (route == nullptr) refuse_path(head.path);
    check_method(head, route->method, headers);
    check_encoding(head);
    return std::nullopt;
  } catch (const std::exception& error) {
    return refusal(site_, head.method, head.path, error);
  }
}

void Routes::handle(const HttpRequest& request, std::shared_ptr<Responder> responder) {
  try {
    if (responder->closed()) return;
    const Route& route = *find_route(request.path);
    const Field body = Field::parse(route.method == "GET" ? "{}" : std::string_view(request.body));
    route.answer({site_, request.method, request.path, body, request.body.size(),
                  owner_of(request, body, access_), may_manage(request, access_), responder});
  } catch (const std::exception& error) {
    responder->send(refusal(site_, request.method, request.path, error));
  }
}

}  // namespace tensai
