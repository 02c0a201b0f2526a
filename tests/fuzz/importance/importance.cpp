// An importance matrix, read and then used to round a row.
#include "host/workbench/quantize/importance.hpp"

#include "host/core/quantization/quantization.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {
namespace {

constexpr size_t kWidth = 32;

const test::TempDir& folder() {
  static const test::TempDir made;
  return made;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<double> squares(2 * kWidth);
  std::iota(squares.begin(), squares.end(), 0);
  const ImportanceMatrix matrix{.sums = {{"w", {squares, {3, 0}}}}, .text_name = "a.txt"};
  matrix.write(folder() / "seed.gguf", {});
  return {test::read_file(folder() / "seed.gguf")};
}

void exercise(std::string_view input) {
  std::filesystem::remove(folder() / "input.gguf");
  test::write_file(folder() / "input.gguf", input);
  const std::vector<float> importance =
      ImportanceMatrix::read(folder() / "input.gguf")
          .for_tensor({{.gguf_name = "w", .shape = {2, 8, kWidth}}});
  if (importance.empty()) return;
  require(importance.size() == 2 * kWidth, "each input has a value");

  std::vector<float> row(8 * kWidth);
  for (size_t i = 0; i < row.size(); ++i) row[i] = std::sin(static_cast<float>(i));
  std::vector<float> columns(row.size());
  for (size_t i = 0; i < row.size(); ++i) columns[i] = importance[i % importance.size()];
  for (const char* name : {"Q4_1", "IQ4_NL", "Q3_K", "Q4_K"}) {
    const Encoding& encoding = *find_encoding(name);
    std::vector<std::byte> bytes(encoding.bytes(row.size()));
    require(round_rows(row, encoding, bytes.data(), columns), "no importance spoils a good row");
    std::vector<float> rounded(row.size());
    widen(encoding, bytes.data(), rounded);
    require(std::isfinite(std::reduce(rounded.begin(), rounded.end())), "weights stay finite");
  }
}

}  // namespace tensai::fuzz
