#include "host/quantize/gguf_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ranges>

#include "host/support/fail.hpp"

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

GgufWriter::GgufWriter(fs::path path, const GgufMetadata& metadata,
                       std::span<const GgufTensor> tensors)
    : path_(std::move(path)), starts_{0} {
  for (const GgufTensor& tensor : tensors) {
    starts_.push_back(starts_.back() + round_up(tensor.bytes(), kAlignment));
  }
  const std::string header = make_header(metadata, tensors, starts_);
  for (size_t& start : starts_) start += header.size();

  file_.path = fmt::format("{}.{}.tmp", path_.string(), getpid());
  file_.descriptor = open(file_.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  check(file_.descriptor >= 0);
  // Reserving the room finds a full disk at once. Not every file system can.
  const auto size = static_cast<off_t>(starts_.back());
  check(fallocate(file_.descriptor, 0, 0, size) == 0 ||
        (errno == EOPNOTSUPP && ftruncate(file_.descriptor, size) == 0));
  write_at(0, std::as_bytes(std::span(header)));
}

GgufWriter::TemporaryFile::~TemporaryFile() {
  if (descriptor < 0) return;
  close(descriptor);
  unlink(path.c_str());
}

void GgufWriter::write(size_t tensor, size_t offset, std::span<const std::byte> bytes) const {
  write_at(starts_[tensor] + offset, bytes);
}

void GgufWriter::flush(size_t tensor) const {
  sync_file_range(file_.descriptor, static_cast<off_t>(starts_[tensor]),
                  static_cast<off_t>(starts_[tensor + 1] - starts_[tensor]), SYNC_FILE_RANGE_WRITE);
}

void GgufWriter::commit() {
  check(fdatasync(file_.descriptor) == 0 && rename(file_.path.c_str(), path_.c_str()) == 0);
}

void GgufWriter::write_at(size_t position, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(file_.descriptor, bytes.data(), bytes.size(), static_cast<off_t>(position)));
    check(written > 0);
    position += written;
    bytes = bytes.subspan(written);
  }
}

void GgufWriter::check(bool succeeded) const {
  if (!succeeded) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
}

void check_output_path(const fs::path& output, std::initializer_list<fs::path> inputs) {
  std::error_code absent;
  if (fs::exists(output, absent) && !fs::is_regular_file(output, absent)) {
    fail("cannot write {}: it is not a file", output.string());
  }
  for (const fs::path& input : inputs) {
    if (fs::equivalent(input, output, absent)) {
      fail("{} is also an input: give the output another name", output.string());
    }
  }
  if (access((output.parent_path() / ".").c_str(), W_OK) != 0) {
    fail("cannot write {}: {}", output.string(), std::strerror(errno));
  }
}

}  // namespace tensai
