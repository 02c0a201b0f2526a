#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/inference/model/describe.hpp"
#include "host/models/catalog/running_models.hpp"

namespace tensai::cli::ps_command {
namespace {

constexpr Flag kAddress{"addr", "HOST:PORT", "where the server listens, or $TENSAI_ADDR",
                        "127.0.0.1:8080", "TENSAI_ADDR"};

std::string describe_place(const RunningModel& model) {
  if (model.gpu_bytes == 0) return "CPU";
  if (model.gpu_bytes >= model.bytes) return "GPU";
  return fmt::format("{}% GPU", 100 * model.gpu_bytes / model.bytes);
}

std::string describe_stay(const RunningModel& model) {
  if (!model.time_left) return "stays";
  const auto seconds = model.time_left->count();
  return seconds < 120 ? fmt::format("leaves in {} s", seconds)
                       : fmt::format("leaves in {} min", (seconds + 30) / 60);
}

void ps(const Arguments& arguments) {
  const char* key = std::getenv("TENSAI_API_KEY");
  std::vector<Json> objects;
  Table table;
  for (const RunningModel& model :
       running_models(arguments.text(kAddress), key != nullptr ? key : "")) {
    objects.push_back(Json::object(
        {{"name", model.name},
         {"bytes", model.bytes},
         {"gpu_bytes", model.gpu_bytes},
         {"context", model.context},
         {"seconds_left", model.time_left ? Json(model.time_left->count()) : Json()}}));
    table.push_back({model.name, describe_bytes(model.bytes), describe_place(model),
                     fmt::format("{} tokens", model.context), describe_stay(model)});
  }
  if (arguments.has(kJson)) {
    print_line(Json(objects).text());
  } else if (table.empty()) {
    remark("the server has no model loaded");
  } else {
    print_table(table);
  }
}

const bool kAdded = add_command({.name = "ps",
                                 .summary = "List the models that a running server has loaded.",
                                 .flags = {{kAddress, kJson}},
                                 .run = ps});

}  // namespace
}  // namespace tensai::cli::ps_command
