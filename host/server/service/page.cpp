#include "host/server/service/page.hpp"

#include <span>

namespace tensai {
namespace {

struct PageFile {
  std::string_view path;
  std::span<const unsigned char> bytes;
};

// CMake writes kPageFiles, with an #embed for each file. Before C++26, Clang warns of those.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"
#endif
#include "page_files.inc"

// Whatever a model writes, the page can run nothing of it and load nothing from elsewhere. Only
// DOMPurify may turn a string into elements.
constexpr char kPagePolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types dompurify";

std::string content_type(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".woff2") ? "font/woff2" : "text/javascript; charset=utf-8";
}

}  // namespace

std::optional<HttpResponse> page_file(std::string_view path) {
  if (path == "/") path = "/index.html";
  for (const PageFile& file : kPageFiles) {
    if (path != file.path) continue;
    // The libraries are most of the bytes, and seldom change.
    const char* caching = path.starts_with("/lib/") ? "max-age=3600" : "no-cache";
    return HttpResponse{
        .body = {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()},
        .content_type = content_type(path),
        .headers = {{"Content-Security-Policy", kPagePolicy},
                    {"Referrer-Policy", "same-origin"},
                    {"Cache-Control", caching}}};
  }
  return std::nullopt;
}

}  // namespace tensai
