// libFuzzer's entry points.
#include <cstdint>
#include <span>

#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)

// Writes the seeds into the corpus, if the last argument is a folder.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::filesystem::path corpus = std::span(*arguments, *count).back();
  if (!std::filesystem::is_directory(corpus)) return 0;
  size_t number = 0;
  for (const std::string& seed : tensai::fuzz::seeds()) {
    tensai::test::write_file(corpus / tensai::text("seed-", number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensai::fuzz::exercise_or_refuse({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
