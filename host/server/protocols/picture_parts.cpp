#include "host/server/protocols/picture_parts.hpp"

#include "host/server/protocols/base64.hpp"
#include "host/server/protocols/content_parts.hpp"

namespace tensai {
namespace {

// Chat completions nest the URL, responses do not, Anthropic has a source, and MCP's tools data.
Field find_payload(const Field& part) {
  if (const Field url = part["image_url"]) return url.value().is_dict() ? url["url"] : url;
  const Field source = part["source"].value().is_dict() ? part["source"] : part;
  return source["data"] ? source["data"] : source["url"];
}

}  // namespace

bool is_picture_part(const Field& part) {
  const std::string type = type_of_part(part);
  return type == "image_url" || type == "input_image" || type == "image";
}

bool holds_picture(const Field& part) {
  const Field payload = find_payload(part);
  return payload && (payload.path().ends_with(".data") || payload.text().starts_with("data:"));
}

PictureFile picture_in(const Field& part) {
  return {part.path(), bare_picture(find_payload(part)).bytes};
}

PictureFile bare_picture(const Field& payload) {
  std::string text = payload.text();
  if (text.starts_with("data:")) {
    constexpr std::string_view kEncoding = ";base64,";
    const size_t found = text.find(kEncoding);
    if (found == std::string::npos) payload.reject("a data URL in base64");
    text.erase(0, found + kEncoding.size());
  }
  std::optional<std::string> bytes = from_base64(std::move(text));
  if (!bytes) payload.reject("a picture in base64");
  return {payload.path(), std::make_shared<const std::string>(*std::move(bytes))};
}

}  // namespace tensai
