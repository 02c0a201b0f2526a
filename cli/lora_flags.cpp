#include "cli/lora_flags.hpp"

#include <filesystem>

namespace tensai::cli {
namespace {

// A path may have a colon of its own, so one that exists is taken whole.
AdapterOptions parse_adapter(const std::string& word) {
  const size_t colon = word.rfind(':');
  std::error_code unreadable;
  if (colon == std::string::npos || std::filesystem::exists(word, unreadable) ||
      word.find('/', colon) != std::string::npos) {
    return {word};
  }
  return {word.substr(0, colon), parse_number<float>(kLora, word.substr(colon + 1))};
}

}  // namespace

std::vector<AdapterOptions> adapter_options(const Arguments& arguments) {
  std::vector<AdapterOptions> adapters;
  for (const std::string& word : arguments.all(kLora)) {
    if (adapters.emplace_back(parse_adapter(word)).reference.empty())
      fail_usage("-lora needs a PEFT folder or a .gguf file");
  }
  return adapters;
}

}  // namespace tensai::cli
