#include <fmt/chrono.h>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/inference/model/describe.hpp"
#include "host/models/catalog/catalog.hpp"
#include "host/models/catalog/supported_model.hpp"
#include "host/models/hub/contents.hpp"

namespace tensai::cli::models_command {
namespace {

std::string date_of(const ListedModel& model) {
  return fmt::format("{:%F}", fmt::localtime(model.modified));
}

Json to_json(const ListedModel& model) {
  return Json::object({{"name", model.name},
                       {"bytes", model.bytes},
                       {"kind", model.kind},
                       {"abilities", model.abilities},
                       {"date", date_of(model)},
                       {"hugging_face_cache", model.keeper == kHuggingFaceCache},
                       {"store", std::string(model.keeper)},
                       {"problem", model.problem}});
}

std::vector<std::string> to_row(const ListedModel& model) {
  std::string date = date_of(model);
  if (!model.keeper.empty()) date += fmt::format("  in {}", model.keeper);
  if (!model.problem.empty()) date += "  does not load; -v says why";
  return {model.name, describe_bytes(model.bytes), model.kind,
          model.abilities.empty() ? "-" : fmt::to_string(fmt::join(model.abilities, " ")), date};
}

void list(const Arguments& arguments) {
  const Catalog catalog = list_models(plugin_folders(arguments));
  std::vector<Json> objects;
  Table table;
  for (const ListedModel& model : catalog.models) {
    objects.push_back(to_json(model));
    table.push_back(to_row(model));
    if (!model.problem.empty()) make_log(arguments).detail(model.name + ": " + model.problem);
  }
  if (arguments.has(kJson)) {
    print_line(Json(objects).text());
  } else if (table.empty()) {
    remark("there are no models yet; `tensai-host pull org/repo` fetches one");
  } else {
    print_table(table);
  }
  if (catalog.packed_bytes != 0) remark("repack cache: " + describe_bytes(catalog.packed_bytes));
  if (!catalog.others.empty()) {
    remark(fmt::format("not models, or unfinished: {}", fmt::join(catalog.others, ", ")));
  }
}

void pull(const Arguments& arguments) {
  if (arguments.operands().size() != 1) fail_usage("pull takes one model");
  const HubOptions hub = screening_options(plugin_folders(arguments));
  print_line(pull_model(arguments.operands().front(), hub).path.string());
}

void remove_one(const std::string& reference) {
  const size_t bytes = remove_model(name_at(reference, HubOptions::from_environment()));
  print_line(fmt::format("removed {} ({})", reference, describe_bytes(bytes)));
}

void rm(const Arguments& arguments) {
  if (arguments.operands().empty()) fail_usage("name a model to remove");
  std::ranges::for_each(arguments.operands(), remove_one);
}

void models(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands();
  if (words.empty()) return list(arguments);
  if (words[0] != "pull" && words[0] != "rm") {
    fail_usage("models has pull and rm, but no '{}'; `tensai-host list` lists them", words[0]);
  }
  if (words.size() != 2) fail_usage("models {} takes one model", words[0]);
  if (words[0] == "rm") return remove_one(words[1]);
  print_line(resolve_supported_model(words[1], plugin_folders(arguments)).string());
}

const bool kAdded =
    add_command({.name = "list",
                 .summary = "List the models on this machine, those of other programs too.",
                 .flags = {{kJson, kPlugins, kVerbose}},
                 .run = list}) &&
    add_command({.name = "pull",
                 .operands = "NAME",
                 .summary = "Download a model: org/repo, org/repo:Q4_K_M, a hub URL or name:tag.",
                 .flags = {{kPlugins}},
                 .run = pull}) &&
    add_command({.name = "rm",
                 .operands = "NAME...",
                 .summary = "Remove models from the cache.",
                 .run = rm}) &&
    add_command({.name = "models",
                 .operands = "[pull REF | rm NAME]",
                 .summary = "List, download or remove cached models.",
                 .flags = {{kJson, kPlugins, kVerbose}},
                 .run = models});

}  // namespace
}  // namespace tensai::cli::models_command
