#include "host/server/protocols/content_parts.hpp"

#include <fmt/core.h>

#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

// The string or the list of parts that holds a part's text.
std::optional<Field> find_text(const Field& part) {
  if (part.value().is_text() || part.value().is_list()) return part;
  if (!part.value().is_dict()) return std::nullopt;
  for (const char* key : {"text", "refusal", "content"}) {
    Field inner = part[key];
    if (inner.value().is_text() || inner.value().is_list()) return inner;
  }
  const Field source = part["source"];
  if (!source.value().is_dict()) return std::nullopt;
  return find_text(type_of_part(source) == "text" ? source["data"] : source);
}

}  // namespace

std::string type_of_part(const Field& part) {
  return part.value().is_dict() && part["type"].value().is_text() ? part["type"].text() : "";
}

std::string text_of_part(const Field& part) {
  if (const std::optional<Field> text = find_text(part)) return text_of_parts(*text);
  const std::string type = type_of_part(part);
  if (type.empty()) return std::string(jinja::to_json(part.value()).view());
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

std::string text_of_result(const Field& result) { return result ? text_of_part(result) : ""; }

void refuse_media(const Field& part) {
  if (find_text(part)) return;
  const std::string type = type_of_part(part);
  for (const char* medium : {"image", "audio", "video", "file", "document"}) {
    if (type.find(medium) != std::string::npos)
      part["type"].reject("text, since only text is supported");
  }
}

}  // namespace tensai
