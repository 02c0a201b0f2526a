// The man page and the shells' completions, made from what the commands declare.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "cli/command.hpp"
#include "cli/output.hpp"

namespace tensai::cli::manual_command {
namespace {

FlagList flags_of(const Command& command) {
  FlagList flags;
  for (const FlagList& list : command.flags) flags.insert(flags.end(), list.begin(), list.end());
  flags.push_back(kHelp);
  return flags;
}

// The words that may come first after a command: those in lower case in its usage.
std::string subcommands_of(std::string_view name, const Command& command) {
  if (name == "help") return fmt::to_string(fmt::join(std::views::keys(commands()), " "));
  std::string usage(command.operands);
  std::ranges::replace_if(usage, [](char c) { return c == '[' || c == ']' || c == '|'; }, ' ');
  std::istringstream words(usage);
  std::vector<std::string> found;
  for (std::string word; words >> word;) {
    if (word[0] >= 'a' && word[0] <= 'z') found.push_back(word);
  }
  return fmt::to_string(fmt::join(found, " "));
}

bool takes_path(const Flag& flag) {
  return std::ranges::any_of(std::array{"FILE", "DIR", "REF", "MODEL"},
                             [&](const char* word) { return flag.value.starts_with(word); });
}

// Puts a backslash before each of the special characters.
std::string escaped(std::string_view words, std::string_view special) {
  std::string out;
  for (const char c : words) {
    if (special.contains(c)) out += '\\';
    out += c;
  }
  return out;
}

// The zero-width character keeps a leading dot from starting a request.
std::string roff(std::string_view words) { return "\\&" + escaped(words, "\\-"); }

constexpr std::string_view kManStart = R"(.TH TENSAI-HOST 1
.SH NAME
tensai-host \- run and serve large language models
.SH SYNOPSIS
.B tensai\-host
.I COMMAND
.RI [ FLAGS ]
.RI [ ARGUMENTS ]
.SH DESCRIPTION
Runs GGUF files and Hugging Face checkpoints. Flags take one dash or two, and may come before or
after the arguments. Answers go to standard output, and all else to standard error.
.SH COMMANDS
)";

constexpr std::string_view kManEnd = R"(.SH EXIT STATUS
0 for success, 1 for a failure and 2 for a mistake in the command line.
.SH FILES
.TP
.I $XDG_CACHE_HOME/tensai
Downloaded models and the repack cache.
.TP
.I $XDG_DATA_HOME/tensai/plugins
Your own plugins. Those in the folders of
.B TENSAI_PLUGIN_PATH
come before them, and the installed ones after.
.SH SEE ALSO
The full manual is in
.I share/doc/tensai\-host
below the installation's prefix.
)";

std::string man_page() {
  std::string page(kManStart);
  for (const auto& [name, command] : commands()) {
    page += fmt::format(".SS \"{} {}\"\n{}\n", roff(name), roff(command.operands),
                        roff(command.summary));
    for (const Flag& flag : flags_of(command)) {
      page += fmt::format(".TP\n\\fB\\-{}\\fR \\fI{}\\fR\n{}\n", roff(flag.name), roff(flag.value),
                          roff(flag.help));
      if (!flag.fallback.empty()) page += fmt::format("(default: {})\n", roff(flag.fallback));
    }
  }
  return page.append(kManEnd);
}

// With no word to offer, bash falls back on file names.
constexpr std::string_view kBash = R"(_tensai_host() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}}
  local words='' flags='' paths='' others=''
  case ${{COMP_WORDS[1]}} in
{}  esac
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    words='{}'
  elif [[ " $paths " == *" ${{before/#--/-}} "* ]]; then
    return
  elif [[ " $others " == *" ${{before/#--/-}} "* ]]; then
    compopt +o default
    return
  elif [[ $word == --* ]]; then
    words=${{flags// -/ --}}
  elif [[ $word == -* ]]; then
    words=$flags
  elif ((COMP_CWORD > 2)); then
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _tensai_host tensai-host
)";

std::string bash_completion() {
  std::string cases;
  for (const auto& [name, command] : commands()) {
    std::string all;
    std::string paths;
    std::string others;
    for (const Flag& flag : flags_of(command)) {
      const std::string word = fmt::format(" -{}", flag.name);
      all += word;
      if (!flag.value.empty()) (takes_path(flag) ? paths : others) += word;
    }
    cases += fmt::format("    {}) words='{}' flags='{}' paths='{}' others='{}' ;;\n", name,
                         subcommands_of(name, command), all, paths, others);
  }
  return fmt::format(kBash, cases, fmt::join(std::views::keys(commands()), " "));
}

constexpr std::string_view kZsh = R"(#compdef tensai-host
if ((CURRENT == 2)); then
  local -a names=(
{}  )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)";

std::string zsh_completion() {
  const auto quoted = [](std::string_view words) { return '"' + escaped(words, "\\\"$`") + '"'; };
  std::string names;
  std::string cases;
  for (const auto& [name, command] : commands()) {
    names += fmt::format("    {}\n", quoted(fmt::format("{}:{}", name, command.summary)));
    cases += fmt::format("  {}) _arguments", name);
    for (const Flag& flag : flags_of(command)) {
      std::string spec = fmt::format("*-{}[{}]", flag.name, escaped(flag.help, "\\[]"));
      if (!flag.value.empty()) {
        spec += fmt::format(":{}:{}", escaped(flag.value, ":"), takes_path(flag) ? "_files" : " ");
      }
      cases += " \\\n    " + quoted(spec);
    }
    if (const std::string words = subcommands_of(name, command); !words.empty()) {
      cases += fmt::format(" '1:action:({})'", words);
    }
    cases += command.operands.empty() ? " ;;\n" : " '*:argument:_files' ;;\n";
  }
  return fmt::format(kZsh, names, cases);
}

std::string fish_completion() {
  std::string script;
  const auto add = [&](std::string_view when, std::string_view what, std::string_view help) {
    script += fmt::format("complete -c tensai-host -n '{}' {} -d '{}'\n", when, what,
                          escaped(help, "\\'"));
  };
  for (const auto& [name, command] : commands()) {
    add("__fish_is_first_arg", fmt::format("-f -a {}", name), command.summary);
    const std::string within = fmt::format("contains -- {} (commandline -opc)[2]", name);
    if (const std::string words = subcommands_of(name, command); !words.empty()) {
      add(within + "; and test (count (commandline -opc)) = 2", fmt::format("-f -a '{}'", words),
          "");
    }
    for (const Flag& flag : flags_of(command)) {
      const char* value = flag.value.empty() ? "" : takes_path(flag) ? " -r" : " -x";
      add(within, fmt::format("-o {}{}", flag.name, value), flag.help);
    }
  }
  return script;
}

void manual(const Arguments& arguments) {
  const std::map<std::string_view, std::string (*)()> formats = {{"man", man_page},
                                                                 {"bash", bash_completion},
                                                                 {"zsh", zsh_completion},
                                                                 {"fish", fish_completion}};
  const std::vector<std::string>& words = arguments.operands();
  if (words.size() != 1 || !formats.contains(words[0])) {
    fail_usage("manual takes one of man, bash, zsh and fish");
  }
  print(formats.at(words[0])());
}

const bool kAdded = add_command({.name = "manual",
                                 .operands = "man | bash | zsh | fish",
                                 .summary = "Print the man page, or a shell's completions.",
                                 .run = manual});

}  // namespace
}  // namespace tensai::cli::manual_command
