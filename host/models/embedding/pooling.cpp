#include "host/models/embedding/pooling.hpp"

#include <algorithm>
#include <array>

#include "host/core/support/fail.hpp"
#include "host/models/embedding/modules.hpp"

namespace tensai {
namespace {

struct Spelling {
  Pooling pooling;
  std::string_view name;
  std::string_view folder_key;   // of sentence-transformers' older files, with a flag for each
  std::string_view folder_name;  // of its newer ones, as the value of `pooling_mode`
  int64_t gguf_type;
};

constexpr std::array kSpellings{
    Spelling{Pooling::mean, "mean", "pooling_mode_mean_tokens", "mean", 1},
    Spelling{Pooling::first, "cls", "pooling_mode_cls_token", "cls", 2},
    Spelling{Pooling::last, "last", "pooling_mode_lasttoken", "lasttoken", 3},
};
constexpr std::string_view kAdvice = "choose one with -pooling mean, cls or last";

std::optional<Pooling> find_pooling(const auto& value, auto member) {
  const auto* found = std::ranges::find(kSpellings, value, member);
  return found == kSpellings.end() ? std::nullopt : std::optional(found->pooling);
}

std::optional<Pooling> gguf_pooling(const Checkpoint& checkpoint) {
  const std::string key = fmt::format("{}.pooling_type", checkpoint.architecture());
  const int64_t type = checkpoint.config().integer(key).value_or(0);
  const auto pooling = find_pooling(type, &Spelling::gguf_type);
  if (type != 0 && !pooling) {
    fail("{}: {} is {}, which gives no embedding: {}", checkpoint.path().string(), key, type,
         kAdvice);
  }
  return pooling;
}

// Dense modules are run only between the pooling and the scaling to unit length.
void refuse_other_modules(const std::filesystem::path& folder) {
  bool takes_dense = false;
  for (const auto& [type, files] : read_modules(folder)) {
    if (type == "Pooling" || type == "Normalize") {
      takes_dense = type == "Pooling";
    } else if (type != "Transformer" && type != "Dropout" && (type != "Dense" || !takes_dense)) {
      fail("{}: a {:.40} module is not supported{}; for vectors without it, {}",
           (folder / kModulesFile).string(), type, type == "Dense" ? " in this place" : "",
           kAdvice);
    }
  }
}

std::optional<Pooling> folder_pooling(const std::filesystem::path& folder) {
  refuse_other_modules(folder);
  const auto file = SettingsFile::read_json(folder / "1_Pooling/config.json");
  std::optional<Pooling> pooling;
  if (const auto name = file.string("pooling_mode")) {
    pooling = find_pooling(*name, &Spelling::folder_name);
    if (!pooling) fail("{}: {:.40} is not supported: {}", file.path().string(), *name, kAdvice);
    return pooling;
  }
  for (const auto& [key, value] : file.values()) {
    if (!key.starts_with("pooling_mode_") || !file.flag(key).value_or(false)) continue;
    if (pooling) fail("{}: several poolings are on: {}", file.path().string(), kAdvice);
    pooling = find_pooling(std::string_view(key), &Spelling::folder_key);
    if (!pooling) fail("{}: {} is not supported: {}", file.path().string(), key, kAdvice);
  }
  return pooling;
}

}  // namespace

std::optional<Pooling> parse_pooling(std::string_view name) {
  return find_pooling(name, &Spelling::name);
}

Pooling declared_pooling(const Checkpoint& checkpoint) {
  const auto pooling = checkpoint.container() == Container::gguf
                           ? gguf_pooling(checkpoint)
                           : folder_pooling(checkpoint.path());
  if (!pooling) fail("{} declares no pooling: {}", checkpoint.path().string(), kAdvice);
  return *pooling;
}

std::optional<uint32_t> gguf_pooling_type(const std::filesystem::path& folder) {
  if (std::ranges::contains(read_modules(folder), "LogitScore", &ListedModule::type)) {
    fail("{}: a LogitScore module cannot be written to a GGUF", (folder / kModulesFile).string());
  }
  const auto pooling = folder_pooling(folder);
  if (!pooling) return std::nullopt;
  return std::ranges::find(kSpellings, *pooling, &Spelling::pooling)->gguf_type;
}

}  // namespace tensai
