#include "tests/runtime/models.hpp"

#include <random>
#include <sstream>

#include "tests/support/files.hpp"

namespace tensai::test {

Registry& built_plugins() {
  static const std::filesystem::path folder = TENSAI_PLUGIN_DIR;
  static Registry registry({&folder, 1}, host_services());
  return registry;
}

void OnBackend::SetUp() {
  for (const Plugin& plugin : built_plugins().plugins()) {
    if (plugin.manifest.name == GetParam() && plugin.reason.ends_with("this CPU lacks")) {
      GTEST_SKIP() << "hardware: " << GetParam() << " " << plugin.reason;
    }
  }
}

std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

std::filesystem::path fixture(std::string_view relative) {
  return source_path("fixtures/families") / relative;
}

std::vector<Token> fixture_tokens(std::string_view name) {
  std::istringstream list(read_file(fixture(name) / "ids.txt"));
  std::vector<Token> tokens;
  for (std::string id; std::getline(list, id, ',');) tokens.push_back(std::stoi(id));
  return tokens;
}

std::vector<float> read_npy(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  const size_t start = 10 + encodings::element<uint16_t>(bytes.data(), 4);
  std::vector<float> values((bytes.size() - start) / sizeof(float));
  std::memcpy(values.data(), &bytes[start], values.size() * sizeof(float));
  return values;
}

std::vector<float> all_logits(Engine& engine, Sequence& sequence, std::span<const Token> tokens,
                              size_t chunk) {
  std::vector<float> all;
  while (!tokens.empty()) {
    const size_t count = std::min(chunk, tokens.size());
    const auto logits = engine.step({&sequence, tokens.first(count), count}).values;
    all.insert(all.end(), logits.begin(), logits.end());
    tokens = tokens.subspan(count);
  }
  return all;
}

std::vector<float> all_logits(Engine& engine, std::span<const Token> tokens, size_t chunk) {
  Sequence sequence = engine.start();
  return all_logits(engine, sequence, tokens, chunk);
}

std::vector<Token> random_tokens(size_t count, size_t vocabulary, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % vocabulary);
  return tokens;
}

testing::AssertionResult same_bits(std::span<const float> a, std::span<const float> b) {
  if (a.empty() || a.size() != b.size()) {
    return testing::AssertionFailure() << a.size() << " values against " << b.size();
  }
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::bit_cast<uint32_t>(a[i]) != std::bit_cast<uint32_t>(b[i]) || !std::isfinite(a[i])) {
      return testing::AssertionFailure() << "value " << i << ": " << a[i] << " against " << b[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tensai::test
