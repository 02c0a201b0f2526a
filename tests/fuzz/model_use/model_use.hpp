// What the program does with a model's files once they are open, for the targets that read them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/checkpoint/checkpoint.hpp"

namespace tensai::fuzz {

// Loads the tokenizer, and encodes and decodes `text` and a fixed sample.
void use_tokenizer(const Checkpoint& checkpoint, std::string_view text = {});

// Has the family describe the model, and runs a prompt and one more token. `choice` picks the
// precision and the backend.
void use_weights(const Checkpoint& checkpoint, size_t choice);

// The models of tests/fixtures that are small enough for with_weights().
std::vector<std::filesystem::path> fixture_folders();

// An input is only a header and this many bytes of weights, so that most mutations hit the header.
inline constexpr size_t kWeightSample = 32;
// The input, with its last kWeightSample bytes repeated to fill any fixture's tensors.
std::string with_weights(std::string_view input);

// One input holds several files, in a fixed order. An empty one is absent.
std::string join_files(const std::vector<std::string>& files);
std::vector<std::string_view> split_files(std::string_view input, size_t count);
void write_or_remove(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tensai::fuzz
