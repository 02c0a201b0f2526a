#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/checkpoint/arriving.hpp"

namespace tensai {

struct DownloadProgress {
  std::string_view file;
  uint64_t received = 0;    // counts the bytes kept from an earlier attempt
  uint64_t total = 0;       // 0 if the server does not say
  bool finished = false;    // the last report of an attempt, whether or not it succeeded
  std::string_view digest;  // the file's SHA-256, in hexadecimal; empty for the hub's small files
};

// Where models come from and where they are kept.
struct HubOptions {
  std::filesystem::path cache;
  // Other programs' stores, which are only ever read.
  std::filesystem::path hugging_face_cache;
  std::filesystem::path llama_cpp_cache;
  std::vector<std::filesystem::path> ollama_stores;
  std::vector<std::filesystem::path> lm_studio_homes;

  std::string endpoint = "https://huggingface.co";
  std::string registry;  // the URL for names of Ollama's that have no host
  std::string token;
  std::string ca_bundle;                   // empty means the system's
  std::chrono::seconds stall_timeout{60};  // a transfer silent for this long is tried again

  int attempts = 5;      // that may fail in a row
  bool offline = false;  // nothing is asked of the hub

  // Each of these may be empty.
  // Refuses a model by throwing, before its weights are downloaded. It is shown a folder with only
  // its small files, and then a folder or a GGUF with the headers of the weight files.
  std::function<void(const std::filesystem::path&, const ArrivingFiles&)> screen;
  std::function<void(const DownloadProgress&)> progress;
  // Told why a download is waiting, in one line.
  std::function<void(std::string_view)> notice;
  // Waits between attempts. Empty means sleeping.
  std::function<void(std::chrono::seconds)> pause;

  // The user's folders, endpoint and token, with notices on stderr and, if that is a terminal, a
  // progress bar.
  static HubOptions from_environment();
};

// Whether a word is more likely a model's name, here or to Ollama, than the start of a text.
bool looks_like_model(std::string_view word,
                      const HubOptions& options = HubOptions::from_environment());

enum class ModelFiles { all, without_weights };

// The folder or GGUF file (the first part, if it is split) that a `-model` argument stands for: a
// path, a cached name, a name on the hub or `name:tag`. Only the last two use the network, and only
// when no store has the model, or once if a cached copy may lack small files. A GGUF always comes
// with its weights.
std::filesystem::path resolve_model(std::string_view reference, ModelFiles files = ModelFiles::all,
                                    const HubOptions& options = HubOptions::from_environment());

}  // namespace tensai
