#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace tensai::conformance {

struct Finding {
  enum class Verdict { passed, failed, unclaimed };

  std::string device;  // empty for the plugin as a whole
  std::string check;
  Verdict verdict;
  std::string detail;
};

using Report = std::function<void(const Finding&)>;

// Checks a plugin's manifest and tables, and each device of a backend on every case, reporting as
// it goes. cpu-generic, from the usual folders after `first_folders`, runs what a device declines.
void check_plugin(const std::filesystem::path& library,
                  std::span<const std::filesystem::path> first_folders, const Report& report);

}  // namespace tensai::conformance
