#include "cli/command.hpp"
#include "cli/output.hpp"
#include "tensai/abi/plugin.h"

namespace tensai::cli::version_command {
namespace {

void version(const Arguments& /*arguments*/) {
  print_line(fmt::format("tensai-host {} (plugin ABI {}.{})", TENSAI_VERSION, TENSAI_ABI_MAJOR,
                         TENSAI_ABI_MINOR));
}

const bool kAdded = add_command(
    {.name = "version", .summary = "Print the version and the plugin ABI.", .run = version});

}  // namespace
}  // namespace tensai::cli::version_command
