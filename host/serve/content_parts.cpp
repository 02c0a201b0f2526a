#include "host/serve/content_parts.hpp"

#include <fmt/core.h>

namespace tensai {
namespace {

std::optional<std::string> find_text(const Field& part) {
  if (part.value().is_text()) return part.text();
  for (const char* key : {"text", "refusal", "content"}) {
    const Field inner = part[key];
    if (inner.value().is_text() || inner.value().is_list()) return text_of_parts(inner);
  }
  const Field source = part["source"];
  if (!source.value().is_dict()) return std::nullopt;
  return source["type"].text_or("") == "text" ? source["data"].text() : find_text(source);
}

}  // namespace

std::string text_of_part(const Field& part) {
  if (std::optional<std::string> text = find_text(part)) return *std::move(text);
  const std::string type = part["type"].text();
  if (type.ends_with("text")) part["text"].reject("a string");
  return fmt::format("[{:.60} left out: only text can be shown]", type);
}

std::string text_of_parts(const Field& content) {
  if (content.value().is_text()) return content.text();
  if (!content.value().is_list()) content.reject("a string or a list");
  std::string text;
  for (const Field& part : content.items(SIZE_MAX)) {
    const std::string more = text_of_part(part);
    if (!text.empty() && !more.empty()) text += '\n';
    text += more;
  }
  return text;
}

void refuse_media(const Field& part) {
  if (find_text(part)) return;
  const std::string type = part["type"].text();
  for (const char* medium : {"image", "audio", "video", "file", "document"}) {
    if (type.find(medium) != std::string::npos)
      part["type"].reject("text, since only text is supported");
  }
}

}  // namespace tensai
