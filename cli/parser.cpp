// The only file that includes Boost.Program_options, which is slow to compile.
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <cctype>

#include "cli/arguments.hpp"
#include "cli/suggestions.hpp"

namespace tensai::cli {
namespace {

namespace options = boost::program_options;

options::options_description describe(std::span<const FlagList> lists) {
  options::options_description known;
  const auto add = [&](const Flag& flag) {
    known.add_options()(std::string(flag.name).c_str(),
                        new options::untyped_value(flag.value.empty()));
  };
  add(kHelp);
  add(kShortHelp);
  for (const FlagList& list : lists) std::ranges::for_each(list, add);
  return known;
}

// Makes `-word` a flag like `--word`, and leaves `-` and `-5 plus 3` as operands. Boost's own style
// for this would let a misspelled flag pass as an operand, and so into the prompt.
std::vector<options::option> add_second_dash(std::vector<std::string>& rest) {
  std::string& word = rest.front();
  if (word.starts_with('-') && std::isalpha(static_cast<unsigned char>(word[1])) != 0) {
    word.insert(0, "-");
  }
  return {};
}

std::string flag_in(const options::error_with_option_name& error) {
  const std::string name = error.get_option_name();
  return name.substr(name.starts_with("--") ? 1 : 0);
}

std::vector<options::option> parse(std::span<const FlagList> flags,
                                   const std::vector<std::string>& words) {
  namespace style = options::command_line_style;
  const options::options_description known = describe(flags);
  try {
    return options::command_line_parser(words)
        .options(known)
        .style(style::allow_long | style::long_allow_next | style::long_allow_adjacent)
        .extra_style_parser(add_second_dash)
        .run()
        .options;
  } catch (const options::unknown_option& error) {
    const std::string flag = flag_in(error).substr(0, flag_in(error).find('='));
    const std::string guess = suggest_flag(flag.substr(1), flags);
    fail_usage("there is no flag {}{}", flag,
               guess.empty() ? " (text that starts with a dash goes after --)" : guess);
  } catch (const options::invalid_syntax& error) {
    const bool extra = error.kind() == options::invalid_syntax::extra_parameter;
    fail_usage("{} {}", flag_in(error), extra ? "takes no value" : "needs a value");
  }
}

}  // namespace

Arguments::Arguments(std::span<const FlagList> flags, const std::vector<std::string>& words,
                     std::string_view command)
    : command_(command) {
  for (const options::option& found : parse(flags, words)) {
    auto& list = found.position_key >= 0 ? operands_ : values_[found.string_key];
    list.insert(list.end(), found.value.begin(), found.value.end());
  }
  are_operands_escaped_ = words.end() - std::ranges::find(words, "--") > std::ssize(operands_);
}

}  // namespace tensai::cli
