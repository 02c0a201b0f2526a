#include "host/workbench/quantize/gguf_writer.hpp"

#include <ranges>

namespace tensai {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kVersion = 3;
constexpr size_t kAlignment = gguf::kDefaultAlignment;

std::string make_header(const GgufMetadata& metadata, std::span<const GgufTensor> tensors,
                        std::span<const size_t> offsets) {
  std::string header = "GGUF";
  const auto append = [&](const auto&... values) { (GgufMetadata::append(header, values), ...); };
  append(kVersion, uint64_t{tensors.size()}, uint64_t{metadata.encoded.size()});
  // Some readers need the architecture before the keys that are named after it.
  for (const bool general : {true, false}) {
    for (const auto& [key, value] : metadata.encoded) {
      if (key.starts_with("general.") != general) continue;
      append(key);
      header += value;
    }
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    const GgufTensor& tensor = tensors[index];
    append(tensor.name, static_cast<uint32_t>(tensor.shape.size()));
    for (const uint64_t extent : std::views::reverse(tensor.shape)) append(extent);
    const auto* type = std::ranges::find(gguf::kTensorTypes, tensor.encoding->name,
                                         [](const auto& entry) { return entry.second; });
    append(type->first, uint64_t{offsets[index]});
  }
  header.resize(round_up(header.size(), kAlignment));
  return header;
}

}  // namespace

std::optional<uint32_t> GgufMetadata::count(std::string_view key) const {
  using gguf::ValueType;
  const auto found = encoded.find(key);
  if (found == encoded.end()) return std::nullopt;
  const auto word = [&](size_t index) {
    return encodings::element<uint32_t>(found->second.data(), index);
  };
  const bool is_list = ValueType{word(0)} == ValueType::list;
  const ValueType type{word(is_list ? 1 : 0)};
  const size_t first = is_list ? 4 : 1;
  if (type != ValueType::u32 && type != ValueType::i32) return std::nullopt;
  return found->second.size() > first * 4 ? std::optional(word(first)) : std::nullopt;
}

GgufWriter::GgufWriter(const fs::path& path, const GgufMetadata& metadata,
                       std::span<const GgufTensor> tensors, std::vector<fs::path> sources)
    : starts_{0} {
  for (const GgufTensor& tensor : tensors) {
    starts_.push_back(starts_.back() + round_up(tensor.bytes(), kAlignment));
  }
  const std::string header = make_header(metadata, tensors, starts_);
  for (size_t& start : starts_) start += header.size();

  file_.emplace(path, starts_.back(), permissions_for(path, std::move(sources)));
  file_->write(0, std::as_bytes(std::span(header)));
}

}  // namespace tensai
