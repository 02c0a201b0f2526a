#include "host/text/constraint/references.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr size_t kNowhere = std::string::npos;
// A JSON pointer searches an object's keys one by one.
constexpr size_t kStepsForKey = 64;

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      const char* digits = &text[i + 1];
      uint8_t code = 0;
      if (std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
        byte = code;
        i += 2;
      }
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

// As in RFC 3986, section 5.2, for a base without a fragment. An empty fragment is left out.
std::string absolute(const std::string& base, std::string_view reference) {
  if (reference.ends_with('#')) reference.remove_suffix(1);
  const std::string path(reference.substr(0, reference.find('#')));
  const std::string fragment(reference.substr(path.size()));
  if (path.empty()) return base + fragment;
  if (path.find(':') < path.find('/')) return path + fragment;
  if (path.starts_with("//")) return base.substr(0, base.find(':') + 1) + path + fragment;
  const size_t host = base.find("//");
  const size_t own = host == kNowhere ? 0 : std::min(base.find('/', host + 2), base.size());
  std::filesystem::path joined = base.substr(own, base.find('?', own) - own);
  if (joined.empty() && own > 0) joined = "/";
  return base.substr(0, own) + joined.replace_filename(path).lexically_normal().string() + fragment;
}

}  // namespace

References::References(const SchemaJson& root, Effort& effort) : effort_(effort) {
  gather(root, &named_.emplace("", &root).first->first);
}

void References::gather(const SchemaJson& part, const std::string* base) {
  if (!part.is_structured()) return;
  const auto text_of = [&](const char* keyword) {
    const auto found = part.find(keyword);
    return found != part.end() && found->is_string() ? &*found : nullptr;
  };
  const auto add_name = [&](const std::string& name) {
    effort_.spend(base->size() + name.size());
    return &named_.emplace(absolute(*base, name), &part).first->first;
  };
  for (const char* keyword : {"$id", "id"}) {
    if (const SchemaJson* id = text_of(keyword)) {
      const std::string* uri = add_name(id->get<std::string>());
      if (uri->find('#') == kNowhere) base = uri;
    }
  }
  for (const char* keyword : {"$anchor", "$dynamicAnchor"}) {
    if (const SchemaJson* anchor = text_of(keyword)) add_name('#' + anchor->get<std::string>());
  }
  for (const char* keyword : {"$ref", "$dynamicRef", "$recursiveRef"}) {
    if (const SchemaJson* reference = text_of(keyword)) bases_[reference] = base;
  }
  if (part.is_object()) bases_[&part] = base;
  for (const SchemaJson& inner : part) gather(inner, base);
}

const SchemaJson* References::find(const std::string& uri) const {
  effort_.spend(1 + uri.size() / 4);
  if (const auto whole = named_.find(uri); whole != named_.end()) return whole->second;
  const size_t hash = uri.find('#');
  const auto resource = named_.find(uri.substr(0, hash));
  if (resource == named_.end()) return nullptr;
  const std::string pointer = percent_decoded(uri.substr(hash + 1));
  effort_.spend(kStepsForKey * std::ranges::count(pointer, '/'));
  try {
    return &resource->second->at(SchemaJson::json_pointer(pointer));
  } catch (const SchemaJson::exception&) {
    return nullptr;
  }
}

const SchemaJson& References::resolve(const SchemaJson& reference) const {
  const auto& text = reference.get_ref<const std::string&>();
  if (const SchemaJson* found = find(absolute(*bases_.at(&reference), text))) return *found;
  // Generators give each part an id as a mere label, and still point from the root.
  if (const SchemaJson* found = find(absolute("", text))) return *found;
  if (text.starts_with('#')) {
    fail("\"$ref\" is {:.200}, which the schema does not have", reference.dump());
  }
  fail("\"$ref\" is {:.200}, but must point into the schema, as \"#/$defs/Name\" does",
       reference.dump());
}

const SchemaJson& References::resolve(const SchemaJson& reference,
                                      std::span<const SchemaJson* const> way) const {
  const auto& text = reference.get_ref<const std::string&>();
  const std::string anchor = text.substr(std::min(text.find('#'), text.size() - 1) + 1);
  const auto is_dynamic = [&](const SchemaJson* schema) {
    const char* keyword = anchor.empty() ? "$recursiveAnchor" : "$dynamicAnchor";
    return schema != nullptr && schema->contains(keyword) &&
           schema->at(keyword) == (anchor.empty() ? SchemaJson(true) : SchemaJson(anchor));
  };
  const SchemaJson& target = resolve(reference);
  if (!is_dynamic(&target)) return target;
  for (const SchemaJson* schema : way) {
    const SchemaJson* outer = find(absolute(*bases_.at(schema), '#' + anchor));
    if (is_dynamic(outer)) return *outer;
  }
  return target;
}

}  // namespace tensai
