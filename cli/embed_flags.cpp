#include "cli/embed_flags.hpp"

#include "cli/input.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kPooling{"pooling", "P", "mean, cls or last (default: as the model declares)"};
constexpr Flag kTruncate{"truncate", "", "cut a text to embed that is too long, and say so"};
constexpr Flag kPrefix{"prefix", "TEXT",
                       "put this before every text (default: the model's default prompt, if any)"};

}  // namespace

FlagList embed_flags() { return {kPooling, kTruncate, kPrefix}; }

EmbedOptions embed_options(const Arguments& arguments) {
  EmbedOptions options{.truncate = arguments.has(kTruncate)};
  if (arguments.has(kPrefix)) {
    options.prefix = arguments.text(kPrefix);
    check_text(*options.prefix, "the text of -prefix");
  }
  if (!arguments.has(kPooling)) return options;
  options.pooling = parse_pooling(arguments.text(kPooling));
  if (!options.pooling) {
    fail_usage("-pooling takes mean, cls or last, not '{}'", arguments.text(kPooling));
  }
  return options;
}

}  // namespace tensai::cli
