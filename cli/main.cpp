#include <algorithm>
#include <new>
#include <ranges>

#include "cli/command.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "host/core/platform/mapped_files.hpp"
#include "host/inference/model/rank_worker.hpp"
#include "host/models/hub/suggestion.hpp"
#include "host/text/spellings/spellings.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

constexpr std::string_view kCacheCommands[] = {"list", "models", "pull", "rm"};

std::string_view command_name(std::string_view word) {
  if (word == "-h" || word == "-help" || word == "--help") return "help";
  return word == "-version" || word == "--version" ? "version" : word;
}

void run(const Command& command, const std::vector<std::string>& words) {
  const Arguments arguments(command.flags, words, command.name);
  if (arguments.has(kHelp) || arguments.has(kShortHelp)) {
    find_command("help").run(Arguments({}, {std::string(command.name)}));
    return;
  }
  if (command.operands.empty() && !arguments.operands().empty()) {
    const std::string& word = arguments.operands().front();
    const bool lacks_model =
        !arguments.has(kModel) &&
        std::ranges::contains(command.flags | std::views::join, kModel.name, &Flag::name);
    fail_usage("{} takes only flags, not '{}'{}", command.name, word,
               did_you_mean(lacks_model ? "-model " + word : ""));
  }
  read_spellings_first_from(plugin_folders(arguments));
  // Under mpirun only rank 0 runs the command, except that each machine has a cache to manage.
  std::unique_ptr<Ring> ring;
  if (Ring::is_launched() && !std::ranges::contains(kCacheCommands, command.name)) {
    ring = join_ranks(model_options(arguments), make_log(arguments));
    if (!ring) return;
  }
  command.run(arguments);
}

// One line, without the middle of whatever long text it quotes.
void tell_failure(std::string message) {
  constexpr size_t kEndBytes = 1000;
  if (message.size() > 3 * kEndBytes) {
    size_t first = kEndBytes;
    size_t end = message.size() - kEndBytes;
    while (first < end && unicode::is_continuation(message[first])) ++first;
    while (end > first && unicode::is_continuation(message[end])) --end;
    message.replace(first, end - first, fmt::format(" [{} more bytes] ", end - first));
  }
  std::ranges::replace(message, '\n', ' ');
  remark("tensai-host: " + message);
}

int exit_status(const std::vector<std::string>& words) {
  std::string help = "tensai-host help";
  try {
    if (words.empty()) fail_usage("name a command, as in `tensai-host run \"Hello\"`");
    const Command& command = find_command(command_name(words.front()));
    if (command.name != "help") help += fmt::format(" {}", command.name);
    run(command, {words.begin() + 1, words.end()});
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const UsageError& error) {
    tell_failure(fmt::format("{}; see `{}`", error.what(), help));
    return 2;
  } catch (const std::bad_alloc&) {
    tell_failure("out of memory; use a smaller model, -q4 or a smaller -chunk");
  } catch (const std::exception& error) {
    tell_failure(error.what());
  }
  return 1;
}

}  // namespace
}  // namespace tensai::cli

int main(int argc, char** argv) {
  tensai::cli::guard_standard_streams();
  tensai::handle_lost_file_pages();
  return tensai::cli::exit_status({argv + 1, argv + argc});
}
