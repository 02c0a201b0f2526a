#include "host/server/protocols/content_parts.hpp"

#include <fmt/core.h>

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/picture_parts.hpp"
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

void Content::append(Content more, std::string_view separator) {
  const bool meets_picture = (!pictures.empty() && pictures.back().offset == text.size()) ||
                             (!more.pictures.empty() && more.pictures.front().offset == 0);
  if (!text.empty() && !more.text.empty() && !meets_picture) text += separator;
  for (ChatPicture& picture : more.pictures)
    pictures.push_back({text.size() + picture.offset, std::move(picture.file)});
  text += more.text;
}

std::string type_of_part(const Field& part) {
  return part.value().is_dict() && part["type"].value().is_text() ? part["type"].text() : "";
}

Content ContentReader::part(const Field& part) const {
  if (takes_pictures && is_picture_part(part)) {
    if (holds_picture(part)) return {"", {{0, picture_in(part)}}};
    return {"[picture left out: only its address was given]"};
  }
  if (const std::optional<Field> text = find_text(part)) return parts(*text);
  const std::string type = type_of_part(part);
  if (type.empty()) return {std::string(jinja::to_json(part.value()).view())};
  if (type.ends_with("text")) part["text"].reject("a string");
  return {fmt::format("[{:.60} left out: only text can be shown]", type)};
}

Content ContentReader::parts(const Field& content) const {
  if (content.value().is_text()) return {content.text()};
  if (!content.value().is_list()) content.reject("a string or a list");
  Content all;
  for (const Field& each : content.items(SIZE_MAX)) all.append(part(each), "\n");
  return all;
}

void ContentReader::refuse_unseen(const Field& part) const {
  if (takes_pictures && is_picture_part(part)) {
    if (holds_picture(part)) return;
    refuse({.param = part.path()},
           "{}: expected the picture itself, in base64, since this server fetches nothing",
           part.path());
  }
  if (find_text(part)) return;
  const std::string type = type_of_part(part);
  for (const char* medium : {"image", "audio", "video", "file", "document"}) {
    if (!type.contains(medium)) continue;
    part["type"].reject(takes_pictures ? "text or a picture"
                                       : "text, since only text is supported");
  }
}

}  // namespace tensai
