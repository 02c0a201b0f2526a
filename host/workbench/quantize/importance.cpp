#include "host/workbench/quantize/importance.hpp"

#include "host/core/support/fail.hpp"

namespace tensai {
namespace {

constexpr std::string_view kSquares = ".in_sum2";
constexpr std::string_view kCounts = ".counts";
constexpr std::string_view kTexts = "imatrix.datasets";
constexpr std::string_view kChunks = "imatrix.chunk_count";
constexpr std::string_view kChunkLength = "imatrix.chunk_size";

std::vector<double> read_sums(const Checkpoint& file, const std::string& name) {
  const Tensor& tensor = file.tensor(name);
  if (tensor.encoding->name != "F32") {
    fail("{}: {} should be F32, but is {}", file.path().string(), name, tensor.encoding->name);
  }
  std::vector<float> values(element_count(tensor.shape));
  tensor.encoding->decode(tensor.bytes.data(), values.size(), values.data());
  if (!std::ranges::all_of(values,
                           [](float value) { return value >= 0 && std::isfinite(value); })) {
    fail("{}: {} holds a value that is negative or not finite", file.path().string(), name);
  }
  return {values.begin(), values.end()};
}

}  // namespace

ImportanceMatrix ImportanceMatrix::read(const std::filesystem::path& path) {
  const Checkpoint file = Checkpoint::open(path);
  if (file.architecture() != "imatrix") {
    fail("{} is a model, not an importance matrix: `imatrix` makes one", path.string());
  }
  const auto texts = file.config().strings(kTexts);
  ImportanceMatrix matrix{
      .text_name = std::string(texts.empty() ? "" : texts.front()),
      .chunks = static_cast<size_t>(file.config().integer(kChunks).value_or(0)),
      .chunk_length = static_cast<size_t>(file.config().integer(kChunkLength).value_or(0))};
  for (const auto& [name, tensor] : file.tensors()) {
    if (!name.ends_with(kSquares)) continue;
    const std::string weight = name.substr(0, name.size() - kSquares.size());
    InputSums sums{read_sums(file, name), read_sums(file, weight + std::string(kCounts))};
    if (sums.squares.size() % sums.counts.size() != 0) {
      fail("{}: {} has {} sums for {} counts", path.string(), weight, sums.squares.size(),
           sums.counts.size());
    }
    matrix.sums.emplace(weight, std::move(sums));
  }
  return matrix;
}

void ImportanceMatrix::write(const std::filesystem::path& path,
                             std::vector<std::filesystem::path> sources) const {
  GgufMetadata metadata;
  metadata.set("general.type", "imatrix");
  metadata.set(kTexts, std::vector{text_name});
  metadata.set(kChunks, static_cast<uint32_t>(chunks));
  metadata.set(kChunkLength, static_cast<uint32_t>(chunk_length));
  std::vector<GgufTensor> tensors;
  for (const auto& [name, entry] : sums) {
    const size_t matrices = entry.counts.size();
    tensors.push_back(
        {name + std::string(kSquares), {matrices, entry.width()}, find_encoding("F32")});
    tensors.push_back({name + std::string(kCounts), {matrices, 1}, find_encoding("F32")});
  }
  GgufWriter writer(path, metadata, tensors, std::move(sources));
  size_t index = 0;
  for (const auto& [name, entry] : sums) {
    for (const std::vector<double>* exact : {&entry.squares, &entry.counts}) {
      const std::vector<float> values(exact->begin(), exact->end());
      writer.write(index++, 0, std::as_bytes(std::span(values)));
    }
  }
  writer.commit();
}

std::vector<float> ImportanceMatrix::for_tensor(const SourceTensor& tensor) const {
  const auto found = sums.find(tensor.name());
  if (found == sums.end()) return {};
  const InputSums& entry = found->second;
  const size_t width = tensor.weight.width();
  const size_t matrices = tensor.weight.row_count() / tensor.weight.height();
  if (entry.width() != width || entry.counts.size() != matrices) {
    fail(
        "the importance matrix has {} x {} values for {}, which needs {} x {}: it was made for "
        "another model",
        entry.counts.size(), entry.width(), tensor.name(), matrices, width);
  }
  // An input that the text never used may still matter. So may an expert, whose inputs then count
  // alike.
  constexpr double kLeast = 1e-6;
  std::vector<float> importance(entry.squares.size());
  for (size_t first = 0; first < importance.size(); first += width) {
    const auto squares = std::span(entry.squares).subspan(first, width);
    const double mean = std::reduce(squares.begin(), squares.end()) / static_cast<double>(width);
    std::ranges::transform(squares, &importance[first], [&](double sum) {
      return static_cast<float>(mean == 0 ? 1 : std::max(sum / mean, kLeast));
    });
  }
  return importance;
}

}  // namespace tensai
