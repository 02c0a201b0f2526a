#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/totals.hpp"
#include "host/core/checkpoint/stored.hpp"
#include "host/models/hub/hub.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli::inspect_command {
namespace {

constexpr size_t kItemsShown = 8;
constexpr size_t kBytesShown = 60;

// Numbers that f32 holds exactly are shown with only the digits that it needs.
double shortest(double value) {
  const auto narrow = static_cast<float>(value);
  return narrow == value && value != std::floor(value) ? std::stod(fmt::to_string(narrow)) : value;
}

struct ToJson {
  Json operator()(bool value) const { return value; }
  Json operator()(int64_t value) const { return value; }
  Json operator()(double value) const {
    const bool whole = value == std::floor(value) && std::fabs(value) < 0x1p53;
    return whole ? Json(static_cast<int64_t>(value)) : Json(shortest(value));
  }
  Json operator()(std::string_view text) const { return std::string(text); }
  template <class Item>
  Json operator()(const std::vector<Item>& items) const {
    std::vector<Json> list(items.size());
    std::ranges::transform(items, list.begin(), *this);
    return list;
  }
};

// JSON's escapes keep a file's text from steering the terminal.
std::string printable(std::string_view name) {
  const std::string quoted = Json(std::string(name)).text();
  return quoted.substr(1, quoted.size() - 2);
}

struct ToCell {
  std::string operator()(auto number) const { return ToJson{}(number).text(); }
  std::string operator()(std::string_view text) const {
    if (text.size() <= kBytesShown) return ToJson{}(text).text();
    size_t shown = kBytesShown;
    while (shown > 0 && unicode::is_continuation(text[shown])) --shown;
    return fmt::format("{}... ({} bytes)", ToJson{}(text.substr(0, shown)).text(), text.size());
  }
  template <class Item>
  std::string operator()(const std::vector<Item>& items) const {
    std::vector<std::string> cells(std::min(items.size(), kItemsShown));
    std::ranges::transform(std::span(items).first(cells.size()), cells.begin(), *this);
    return fmt::format(
        "[{}{}]", fmt::join(cells, ", "),
        items.size() > kItemsShown ? fmt::format(", ... ({} items)", items.size()) : "");
  }
};

// By the names of the flags that they stand for.
Json::Fields sampling_fields(const Checkpoint& checkpoint) {
  const StoredSampling stored = stored_sampling(checkpoint);
  Json::Fields fields;
  const auto add = [&](std::string_view flag, const auto& value) {
    if (value) fields.emplace_back(flag, ToJson{}(*value));
  };
  add("temp", stored.temperature);
  add("topp", stored.top_p);
  add("topk", stored.top_k);
  add("minp", stored.min_p);
  add("repeat", stored.repeat_penalty);
  return fields;
}

Json to_json(const Checkpoint& checkpoint, const Totals& totals) {
  Json::Fields metadata;
  for (const auto& [key, value] : checkpoint.settings()) {
    metadata.emplace_back(key, std::visit(ToJson{}, value));
  }
  std::vector<Json> tensors;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    tensors.push_back(Json::object({{"name", name},
                                    {"type", std::string(tensor.encoding->name)},
                                    {"shape", tensor.shape},
                                    {"bytes", tensor.bytes.size() + tensor.scales.size()}}));
  }
  Json::Fields types;
  for (const auto& [type, total] : totals.by_type) types.emplace_back(type, total.tensors);
  return Json::object({{"model", checkpoint.path().string()},
                       {"architecture", std::string(checkpoint.architecture())},
                       {"parameters", totals.all.weights},
                       {"bytes", totals.all.bytes},
                       {"bits_per_weight", totals.all.bits_per_weight()},
                       {"types", Json::object(types)},
                       {"sampling", Json::object(sampling_fields(checkpoint))},
                       {"metadata", Json::object(metadata)},
                       {"tensors", tensors}});
}

void print_report(const Checkpoint& checkpoint, const Totals& totals) {
  std::string sampling;
  for (const auto& [flag, value] : sampling_fields(checkpoint)) {
    sampling += fmt::format("-{} {} ", flag, value.text());
  }
  Table settings{{"key", "value"}};
  for (const auto& [key, value] : checkpoint.settings()) {
    settings.push_back({printable(key), std::visit(ToCell{}, value)});
  }
  Table tensors{{"tensor", "type", "shape"}};
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    tensors.push_back(
        {printable(name), std::string(tensor.encoding->name), shape_text(tensor.shape)});
  }
  for (const Table* table : {&settings, &tensors}) {
    print_table(*table);
    print_line("");
  }
  print_totals(totals);
  print_line("\nstored sampling: " +
             (sampling.empty() ? "none" : sampling + "(unused without -sampling model)"));
}

void inspect(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.size() > (arguments.has(kModel) ? 0 : 1)) fail_usage("inspect takes one model");
  const Checkpoint checkpoint =
      Checkpoint::open(resolve_model(operands.empty() ? arguments.text(kModel) : operands.front()));
  Totals totals;
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    totals.add(*tensor.encoding, element_count(tensor.shape));
  }
  if (arguments.has(kJson)) {
    print_line(to_json(checkpoint, totals).text());
  } else {
    print_report(checkpoint, totals);
  }
}

const bool kAdded = add_command(
    {.name = "inspect",
     .operands = "[MODEL]",
     .summary = "Show a model's metadata, tensors, mix of types and stored sampling settings.",
     .flags = {{kModel, kJson}},
     .run = inspect});

}  // namespace
}  // namespace tensai::cli::inspect_command
