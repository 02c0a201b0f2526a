// Weight files of which a download has brought only the headers. That is enough to tell whether a
// model can run.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tensai {

struct ArrivingFile {
  std::string header;
  size_t size = 0;  // of the whole file
};

// By the paths that they will have.
using ArrivingFiles = std::map<std::filesystem::path, ArrivingFile>;

// The length of the header with which a file starts. Nothing if it goes on past `start`, and 0 if
// those bytes are no such header.
std::optional<size_t> gguf_header_size(std::string_view start);
std::optional<size_t> safetensors_header_size(std::string_view start);

}  // namespace tensai
