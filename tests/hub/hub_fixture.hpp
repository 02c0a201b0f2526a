#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "host/models/hub/hub.hpp"
#include "tests/hub/mock_hub.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace tensai::test {

// No stretch repeats, so a wrong offset shows.
inline std::string counting(int first) {
  std::string bytes;
  while (bytes.size() < 100'000) bytes += std::to_string(first++) + ' ';
  return bytes.substr(0, 100'000);
}

// A mock hub that holds a model, and empty caches.
class Hub : public testing::Test {
 protected:
  static void SetUpTestSuite() { setenv("no_proxy", "*", 1); }

  Hub() { hub_.commit(files_); }

  std::filesystem::path resolve(std::string_view reference = "org/repo",
                                ModelFiles files = ModelFiles::all) {
    return resolve_model(reference, files, options_);
  }

  std::string error(std::string_view reference = "org/repo") {
    return error_of([&] { resolve(reference); });
  }

  // Applies `change` to the next `times` replies that carry the bytes of `file`.
  void spoil(const std::string& file, int times, const std::function<void(MockReply&)>& change) {
    hub_.fault = [=](const MockRequest& request, MockReply& reply) mutable {
      if (request.method == "GET" && reply.status / 100 == 2 && request.path.contains('/' + file) &&
          times-- > 0) {
        change(reply);
      }
    };
  }

  static void refuse(MockReply& reply) { reply = {.status = 400}; }

  // The visible files below `folder`.
  static MockHub::Files contents(const std::filesystem::path& folder) {
    MockHub::Files files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.')) {
        files[entry.path().lexically_relative(folder)] = read_file(entry.path());
      }
    }
    return files;
  }

  void place(const std::filesystem::path& folder) const {
    for (const auto& [name, bytes] : files_) write_file(folder / name, bytes);
  }

  // The Range header of each request for weights since the last call.
  std::vector<std::string> ranges() {
    std::vector<std::string> ranges;
    for (const auto& request : hub_.storage.take_requests()) {
      ranges.push_back(request.header("Range"));
    }
    return ranges;
  }

  MockHub::Files files_{{"config.json", R"({"model_type": "llama"})"},
                        {"tokenizer.json", "{\"version\": 1}"},
                        {"tokenizer_config.json", "{}"},
                        {"model.safetensors", counting(0)}};
  MockHub hub_;
  TempDir home_;
  std::vector<int64_t> pauses_;
  HubOptions options_{
      .cache = home_ / "my caché",
      .hugging_face_cache = home_ / "hub",
      .endpoint = hub_.site.url(),
      .pause = [this](std::chrono::seconds pause) { pauses_.push_back(pause.count()); }};
  std::filesystem::path folder_ = options_.cache / "org/repo";
};

}  // namespace tensai::test
