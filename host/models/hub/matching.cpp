#include "host/models/hub/matching.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "host/core/support/fail.hpp"
#include "host/models/hub/gguf_names.hpp"
#include "host/models/hub/names.hpp"
#include "host/models/hub/ollama_name.hpp"

namespace tensai {
namespace {

// One form for all the spellings of a name.
std::string plain_spelling(std::string_view name) {
  std::string plain = lower_case(without_hub_host(name).value_or(std::string(name)));
  if (const auto parsed = OllamaName::parse(plain)) plain = parsed->shortest();
  for (const std::string_view suffix : {":latest", ".gguf"}) {
    if (plain.ends_with(suffix)) plain.resize(plain.size() - suffix.size());
  }
  return plain;
}

std::string without_first_part(const std::string& name) { return name.substr(name.find('/') + 1); }

std::string last_part(const std::string& name) { return name.substr(name.rfind('/') + 1); }

using Shortening = std::function<std::string(const std::string&)>;

// The names of the GGUF files that `wanted` picks as REPOSITORY or REPOSITORY:QUANTIZATION.
std::vector<std::string> picked_from_repository(const std::string& wanted,
                                                std::span<const CachedItem> items,
                                                const Shortening& shorten, Leniency leniency) {
  const size_t colon = std::min(wanted.find(':'), wanted.size());
  const std::string quantization = wanted.substr(std::min(colon + 1, wanted.size()));
  std::map<std::string, std::vector<std::string>> repositories;
  for (const CachedItem& item : items) {
    const auto name =
        item.form == CachedItem::Form::gguf ? parse_hub_name(item.name) : std::nullopt;
    if (name && !name->gguf_parts.empty() &&
        shorten(lower_case(name->repo)) == wanted.substr(0, colon)) {
      repositories[name->repo].push_back(name->gguf_parts.front());
    }
  }
  std::vector<std::string> names;
  for (const auto& [repository, files] : repositories) {
    const bool takes_all = quantization.empty() && leniency == Leniency::spelling;
    for (const std::string& file : takes_all ? files : choose_ggufs(files, quantization)) {
      names.push_back(text(repository, "/", file));
    }
  }
  return names;
}

}  // namespace

void fail_as_ambiguous(std::string_view name, std::span<const std::string> matches) {
  fail("{} is not one model; name one of {}", name, fmt::join(matches, ", "));
}

std::optional<CachedItem> match_item(std::string_view name, std::span<const CachedItem> items,
                                     Leniency leniency) {
  std::vector<std::string> names;
  if (std::ranges::contains(items, name, &CachedItem::name)) names.emplace_back(name);
  const std::string wanted = plain_spelling(name);
  std::vector<Shortening> shortenings{std::identity()};
  if (leniency == Leniency::abbreviation)
    shortenings.insert(shortenings.end(), {without_first_part, last_part});
  for (const Shortening& shorten : shortenings) {
    if (!names.empty()) break;
    for (const CachedItem& item : items) {
      if (shorten(plain_spelling(item.name)) == wanted) names.push_back(item.name);
    }
    // In full, a repository's name means its safetensors. Shortened, it may be another's too.
    if (names.empty() || &shorten != shortenings.data()) {
      std::ranges::move(picked_from_repository(wanted, items, shorten, leniency),
                        std::back_inserter(names));
    }
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  if (names.empty()) return std::nullopt;
  if (names.size() > 1) fail_as_ambiguous(name, names);
  return *std::ranges::find(items, names.front(), &CachedItem::name);
}

}  // namespace tensai
