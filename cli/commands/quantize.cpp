#include "host/workbench/quantize/quantize.hpp"

#include <fmt/format.h>

#include <set>

#include "cli/command.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/status_line.hpp"
#include "cli/totals.hpp"

namespace tensai::cli::quantize_command {
namespace {

constexpr Flag kImatrix{"imatrix", "FILE",
                        "round with more care where this importance matrix says"};
constexpr Flag kAllowRequantize{"allow-requantize", "", "accept input that is already quantized"};

// Such as "blk.*.attn_q.weight, output.weight".
std::string describe_names(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 12;
  std::set<std::string> patterns;
  for (const std::string& name : names) {
    const size_t rest = name.find('.', 4);
    patterns.insert(layer_of(name) && rest != std::string::npos ? "blk.*" + name.substr(rest)
                                                                : name);
  }
  const auto end = std::ranges::next(patterns.begin(), kMostShown, patterns.end());
  return fmt::format("{}{}", fmt::join(patterns.begin(), end, ", "),
                     end != patterns.end() ? ", ..." : "");
}

void quantize(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.size() != 3) fail_usage("quantize takes INPUT OUTPUT.gguf TYPE");
  StatusLine status;
  QuantizeOptions options{
      .input = operands[0],
      .output = operands[1],
      .mix = find_mix(operands[2]),
      .allow_requantize = arguments.has(kAllowRequantize),
      .threads = thread_count(arguments),
      .plugin_folders = plugin_folders(arguments),
      .progress = [&](double share) { status.show(fmt::format("writing: {:.0f}%", 100 * share)); }};
  if (options.mix == nullptr) {
    fail_usage("there is no type '{}'; these are: {}", operands[2], fmt::join(mix_names(), ", "));
  }
  if (arguments.has(kImatrix)) options.importance_file = arguments.only(kImatrix);
  const QuantizeResult result = tensai::quantize(options);
  status.clear();

  print_line(fmt::format("{}: {}", operands[1], options.mix->name));
  print_totals(result.totals);
  for (const auto& [text, names] : result.remarks) {
    print_line(fmt::format("{} tensor{} {}: {}", names.size(), names.size() == 1 ? "" : "s", text,
                           describe_names(names)));
  }
  for (const std::string& warning : result.warnings) remark(warning);
}

const bool kAdded = add_command(
    {.name = "quantize",
     .operands = "INPUT OUTPUT.gguf TYPE",
     .summary = "Write a GGUF of a type such as Q4_K_M, from a checkpoint or a float GGUF.",
     .flags = {{kImatrix, kAllowRequantize, kThreads, kPlugins}},
     .run = quantize});

}  // namespace
}  // namespace tensai::cli::quantize_command
