#pragma once

#include <cstdlib>
#include <ctime>
#include <string>
#include <vector>

#include "host/core/support/fail.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/jinja/printing.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

inline constexpr std::time_t kNow = 1'741'176'000;  // 5 March 2025

struct OracleJob {
  std::string source;
  std::string variables;  // a JSON object
};

struct Outcome {
  bool rendered = false;
  std::string text;  // or the error's message
};

// What Python's Jinja2 makes of each job.
inline std::vector<Outcome> ask_jinja2(const std::vector<OracleJob>& jobs) {
  std::string list;
  for (const auto& [source, variables] : jobs) {
    list +=
        fmt::format(R"({}{{"source": {}, "variables": {}, "now": {}}})", list.empty() ? "" : ",",
                    jinja::to_json(jinja::Text(source)).view(), variables, kNow);
  }
  const TempDir folder;
  write_file(folder / "in", "[" + list + "]");
  // Debian's python3-jinja2 is for the system's interpreter, whatever comes first in PATH.
  const std::string command =
      fmt::format("/usr/bin/python3 '{0}' <'{1}/in' >'{1}/out'",
                  source_path("jinja/oracle.py").string(), folder.path().string());
  // NOLINTNEXTLINE(bugprone-command-processor): the command is the test's own
  if (std::system(command.c_str()) != 0) fail("{} failed; is python3-jinja2 installed?", command);

  const jinja::Value answers = read_json(read_file(folder / "out"), jinja::Source::kTemplate);
  std::vector<Outcome> outcomes;
  for (const jinja::Value& answer : answers.list().items()) {
    const auto& [kind, text] = *answer.dict().begin();
    outcomes.push_back({kind.text().view() == "text", std::string(text.text().view())});
  }
  return outcomes;
}

template <class Render>
Outcome outcome_of(Render render) {
  try {
    return {.rendered = true, .text = render().text};
  } catch (const Error& error) {
    return {.text = error.what()};
  }
}

}  // namespace tensai::test
