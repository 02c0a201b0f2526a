#include "host/core/checkpoint/dialects.hpp"

#include <algorithm>
#include <ranges>

#include "host/core/checkpoint/gguf_format.hpp"
#include "host/core/support/fail.hpp"
#include "registry/registry.hpp"

namespace tensai {
namespace {

constexpr char kArchitectureKey[] = "general.architecture";

std::string raw_bytes(auto value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

// As a GGUF holds a value, with its type.
struct EncodeSetting {
  using enum gguf::ValueType;

  std::string operator()(bool value) const { return raw_bytes(flag) + raw_bytes(value); }
  std::string operator()(int64_t value) const {
    return std::in_range<uint32_t>(value) ? raw_bytes(u32) + raw_bytes(static_cast<uint32_t>(value))
                                          : raw_bytes(i64) + raw_bytes(value);
  }
  std::string operator()(double value) const {
    return raw_bytes(f32) + raw_bytes(static_cast<float>(value));
  }
  std::string operator()(std::string_view value) const {
    return raw_bytes(string) + raw_bytes(uint64_t{value.size()}) + std::string(value);
  }
  std::string operator()(const auto& /*list*/) const { fail("a dialect cannot set a list"); }
};

// Gathers the rules' changes to the settings, so that a file that needs none is not copied.
class Translation {
 public:
  Translation(GgufFile& file, SettingsFile rules)
      : file_(file),
        rules_(std::move(rules)),
        section_(text(file.metadata.string(kArchitectureKey).value_or(""), '.')),
        new_section_(section_) {}

  void run() {
    for (size_t index = 0; has_parts(rules_, std::to_string(index)); ++index) {
      rule_ = text(index, '.');
      refuse_unknown_fields();
      if (applies()) {
        change_tensors();
        change_settings();
      }
    }
    if (!changes_.empty()) rewrite_settings();
  }

 private:
  // The members of one of the rule's objects, or with no name, all its fields.
  std::vector<std::pair<std::string, Setting>> members(std::string_view object) const {
    const std::string prefix = text(rule_, object, object.empty() ? "" : ".");
    std::vector<std::pair<std::string, Setting>> found;
    for (const auto& [key, value] : rules_.values()) {
      if (key.starts_with(prefix)) found.emplace_back(key.substr(prefix.size()), value);
    }
    return found;
  }

  std::string_view renamed(std::string_view object, std::string_view name) const {
    return *rules_.string(text(rule_, object, '.', name));
  }

  void refuse_unknown_fields() const {
    constexpr std::string_view kFields =
        " note if if_any architecture drop_tensors rename_tensors drop_keys rename_keys set "
        "defaults chat_template template_prelude ";
    for (const auto& [field, value] : members("")) {
      if (kFields.contains(text(' ', field.substr(0, field.find('.')), ' '))) continue;
      fail("{}: {}{} is not a known field", rules_.path().string(), rule_, field);
    }
  }

  std::string full_key(std::string_view key) const {
    return text(key.starts_with("tokenizer.") || key.starts_with("general.") ? "" : section_, key);
  }

  const Setting* find(std::string_view key) const {
    const auto change = changes_.find(full_key(key));
    if (change == changes_.end()) return file_.metadata.find(full_key(key));
    return change->second ? &*change->second : nullptr;
  }

  bool applies() const {
    for (const auto& [key, value] : members("if")) {
      if (find(key) == nullptr || *find(key) != value) return false;
    }
    const auto signs = rules_.strings(rule_ + "if_any");
    return signs.empty() || std::ranges::any_of(signs, [&](std::string_view sign) {
             return find(sign) != nullptr ||
                    std::ranges::contains(file_.weights.entries, sign, &TensorEntry::name);
           });
  }

  void change_tensors() {
    std::vector<TensorEntry>& tensors = file_.weights.entries;
    for (const std::string_view start : rules_.strings(rule_ + "drop_tensors")) {
      std::erase_if(tensors,
                    [&](const TensorEntry& tensor) { return tensor.name.starts_with(start); });
    }
    for (const auto& [ending, value] : members("rename_tensors")) {
      for (TensorEntry& tensor : tensors) {
        if (!tensor.name.ends_with('.' + ending)) continue;
        tensor.name.resize(tensor.name.size() - ending.size());
        tensor.name += renamed("rename_tensors", ending);
      }
    }
  }

  void drop(std::string_view key) {
    if (find(key) != nullptr) changes_[full_key(key)] = std::nullopt;
  }

  void set_default(std::string_view key, const Setting& value) {
    if (find(key) == nullptr) changes_[full_key(key)] = value;
  }

  void change_settings() {
    for (const std::string_view key : rules_.strings(rule_ + "drop_keys")) drop(key);
    for (const auto& [key, value] : members("rename_keys")) {
      if (const Setting* found = find(key)) set_default(renamed("rename_keys", key), *found);
      drop(key);
    }
    for (const auto& [key, value] : members("set")) changes_[full_key(key)] = value;
    for (const auto& [key, value] : members("defaults")) set_default(key, value);
    if (const auto name = rules_.string(rule_ + "chat_template");
        name && find("tokenizer.chat_template") == nullptr) {
      const Mapping source = map_text_file(rules_.path().parent_path() / *name);
      const auto prelude = rules_.string(rule_ + "template_prelude").value_or("");
      set_default("tokenizer.chat_template", rules_.keep(text(prelude, source.text())));
    }
    if (const auto architecture = rules_.string(rule_ + "architecture")) {
      changes_[kArchitectureKey] = *architecture;
      new_section_ = text(*architecture, '.');
    }
  }

  // `quantize` copies the encoded form, so that changes too.
  void rewrite_settings() {
    SettingsFile settings(file_.metadata.path());
    Checkpoint::EncodedSettings encoded;
    const auto add = [&](std::string_view key, const Setting& value, std::string_view bytes) {
      if (key.starts_with(section_))
        key = settings.keep(text(new_section_, key.substr(section_.size())));
      settings.add(key, value);
      encoded.emplace_back(key, bytes);
    };
    for (const auto& [key, bytes] : file_.encoded) {
      if (!changes_.contains(key)) add(key, *file_.metadata.find(key), bytes);
    }
    for (auto& [key, value] : changes_) {
      if (!value) continue;
      if (auto* word = std::get_if<std::string_view>(&*value))
        *word = settings.keep(std::string(*word));
      add(settings.keep(key), *value, settings.keep(std::visit(EncodeSetting(), *value)));
    }
    file_.metadata = std::move(settings);
    file_.encoded = std::move(encoded);
  }

  GgufFile& file_;
  SettingsFile rules_;
  std::string section_;  // that the architecture's keys start with
  std::string new_section_;
  std::string rule_;  // that the keys of the current rule start with
  std::map<std::string, std::optional<Setting>, std::less<>> changes_;  // nothing: dropped
};

}  // namespace

void translate_dialect(GgufFile& file, SettingsFile rules) {
  Translation(file, std::move(rules)).run();
}

void translate_dialect(GgufFile& file) {
  // It is a stranger's text, and becomes a file's name.
  const std::string_view architecture = file.metadata.string(kArchitectureKey).value_or("");
  if (architecture.size() > 64 || architecture.contains('/') || architecture.contains('\0')) return;
  for (const std::filesystem::path& folder : plugin_folders({})) {
    const auto path = folder / "dialects" / text(architecture, ".json");
    if (std::error_code absent; !is_regular_file(path, absent)) continue;
    return within_file(file.weights.path,
                       [&] { translate_dialect(file, SettingsFile::read_json_list(path)); });
  }
}

}  // namespace tensai
