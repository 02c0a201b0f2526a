#include "cli/totals.hpp"

#include <fmt/core.h>

#include "cli/output.hpp"

namespace tensai::cli {

void print_totals(const Totals& totals) {
  Table table{{"type", "tensors", "weights", "MiB", "bits a weight"}};
  const auto add_row = [&](std::string_view name, const Total& total) {
    table.push_back({std::string(name), std::to_string(total.tensors),
                     std::to_string(total.weights),
                     fmt::format("{:.2f}", static_cast<double>(total.bytes) / (1 << 20)),
                     fmt::format("{:.2f}", total.bits_per_weight())});
  };
  for (const auto& [type, total] : totals.by_type) add_row(type, total);
  add_row("all", totals.all);
  print_table(table);
}

}  // namespace tensai::cli
