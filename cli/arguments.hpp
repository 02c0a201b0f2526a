#pragma once

#include <fmt/core.h>

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensai/error.hpp"

namespace tensai::cli {

// A mistake in the command line.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

struct Flag {
  std::string_view name;
  std::string_view value;  // what help calls it; empty for a switch
  std::string_view help;
  std::string_view fallback;       // the value if it is not given; empty if there is none
  const char* variable = nullptr;  // of the environment, which comes before the fallback
};

using FlagList = std::vector<Flag>;

// Every command has these.
inline constexpr Flag kHelp{"help", "", "show this help"};
inline constexpr Flag kShortHelp{"h"};

// The whole of `text` as a Number. Throws a UsageError that names the flag.
template <class Number>
Number parse_number(const Flag& flag, std::string_view text);

// The words after a command's name.
class Arguments {
 public:
  Arguments(std::span<const FlagList> flags, const std::vector<std::string>& words,
            std::string_view command = "");

  // The name of the command that they were given to.
  std::string_view command() const { return command_; }

  // The words that are neither flags nor their values.
  const std::vector<std::string>& operands() const { return operands_; }

  // Whether they all come after a `--`.
  bool are_operands_escaped() const { return are_operands_escaped_; }

  bool has(const Flag& flag) const { return values_.contains(flag.name); }
  // One value for each time that the flag was given.
  std::span<const std::string> all(const Flag& flag) const;
  // The last one given, or else its variable or its fallback. Throws a UsageError if there is none.
  std::string text(const Flag& flag) const;
  // The same for an input, which a second one would drop rather than override: that is a
  // UsageError.
  std::string only(const Flag& flag) const;
  // Split at commas and white space.
  std::vector<std::string> list(const Flag& flag) const;
  size_t count(const Flag& flag, size_t least, size_t most = kLargestCount) const;
  // Such as 1048576, 512M or 1.5GiB.
  size_t bytes(const Flag& flag) const;
  template <class Number>
  Number number(const Flag& flag) const {
    return parse_number<Number>(flag, text(flag));
  }

  // Throws a UsageError if more than one of these was given.
  void allow_one_of(std::initializer_list<Flag> flags) const;

 private:
  static constexpr size_t kLargestCount = std::numeric_limits<int32_t>::max();

  std::map<std::string, std::vector<std::string>, std::less<>> values_;
  std::vector<std::string> operands_;
  std::string_view command_;
  bool are_operands_escaped_ = false;
};

}  // namespace tensai::cli
