#include "host/server/service/page.hpp"

namespace tensai {
namespace {

struct File {
  std::string_view name;
  std::string_view text;
};

// CMake writes these from the folder `page`.
constexpr File kFiles[] = {
#include "page_files.inc"
};

std::string content_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  return name.ends_with(".css") ? "text/css; charset=utf-8" : "text/javascript; charset=utf-8";
}

}  // namespace

std::optional<HttpResponse> page_file(std::string_view path) {
  if (path == "/") path = "/index.html";
  for (const auto& [name, text] : kFiles) {
    if (path != name) continue;
    // Whatever a model writes, the page can run nothing of it and load nothing from elsewhere.
    return HttpResponse{
        .body = std::string(text),
        .content_type = content_type(name),
        .headers = {{"Content-Security-Policy",
                     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                     "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
                    {"Referrer-Policy", "same-origin"},
                    {"Cache-Control", "no-cache"}}};
  }
  return std::nullopt;
}

}  // namespace tensai
