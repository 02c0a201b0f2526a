#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "host/text/jinja/strings.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

struct TemplateCase {
  std::string source;
  bool fails;
};

inline std::vector<TemplateCase> template_cases() {
  using jinja::Text;
  std::vector<TemplateCase> cases;
  std::istringstream lines(read_file(source_path("jinja/cases.txt")));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    const bool fails = line.starts_with('!');
    const Text source = replace(Text(line).from(fails ? 1 : 0), Text("↵"), Text("\n"), -1);
    cases.push_back({std::string(source.view()), fails});
  }
  return cases;
}

// A JSON object.
inline const std::string& case_variables() {
  static const std::string variables = read_file(source_path("jinja/variables.json"));
  return variables;
}

}  // namespace tensai::test
