#pragma once

#include <map>
#include <memory>
#include <string>

#include "host/text/constraint/effort.hpp"

struct pcre2_real_code_8;

namespace tensai {

// Runs a schema's regular expressions, compiling each once.
class Searcher {
 public:
  // Fails for a malformed expression, and for a search that takes too long.
  bool finds(const std::string& expression, std::string_view text, Effort& effort);

  static bool is_expression(std::string_view text);

 private:
  std::map<std::string, std::shared_ptr<pcre2_real_code_8>> compiled_;
};

}  // namespace tensai
