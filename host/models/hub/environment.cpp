#include <fmt/core.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "host/models/hub/files.hpp"
#include "host/models/hub/hub.hpp"
#include "host/models/hub/ollama_name.hpp"
#include "host/models/hub/progress_bar.hpp"

namespace tensai {
namespace {

namespace fs = std::filesystem;

// The first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

// The path in one of the variables, or else `name` below `parent` if that is known.
fs::path path_from(std::initializer_list<const char*> names, const fs::path& parent,
                   const char* name) {
  if (std::string value = variable(names); !value.empty()) return value;
  return parent.empty() ? fs::path() : parent / name;
}

// As Hugging Face's libraries read a switch.
bool is_on(const std::string& value) {
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"}, [&](const char* word) {
    return strcasecmp(value.c_str(), word) == 0;
  });
}

std::vector<fs::path> find_ollama_stores(const fs::path& home) {
  if (const std::string chosen = variable({"OLLAMA_MODELS"}); !chosen.empty()) return {chosen};
  // The second is that of the service which Ollama's installer sets up.
  return {path_from({}, home, ".ollama/models"), "/usr/share/ollama/.ollama/models"};
}

std::vector<fs::path> find_lm_studio_homes(const fs::path& home) {
  if (home.empty()) return {};
  if (const std::string moved = read_line(home / ".lmstudio-home-pointer"); !moved.empty()) {
    return {moved};
  }
  return {home / ".lmstudio", home / ".cache/lm-studio"};
}

}  // namespace

HubOptions HubOptions::from_environment() {
  const fs::path home = variable({"HOME"});
  const fs::path caches = path_from({"XDG_CACHE_HOME"}, home, ".cache");
  const fs::path hugging_face = path_from({"HF_HOME"}, caches, "huggingface");
  HubOptions options{
      .cache = path_from({}, caches, "tensai"),
      .hugging_face_cache =
          path_from({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hugging_face, "hub"),
      .llama_cpp_cache = path_from({"LLAMA_CACHE"}, caches, "llama.cpp"),
      .ollama_stores = find_ollama_stores(home),
      .lm_studio_homes = find_lm_studio_homes(home),
      .registry = variable({"TENSAI_REGISTRY"}),
      .token = trim(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUGGINGFACE_TOKEN"})),
      // The curl command reads these; the library does not.
      .ca_bundle = variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
      .offline = is_on(variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
      .notice = [](std::string_view line) { fmt::print(stderr, "{}\n", line); },
  };
  if (options.token.empty()) {
    options.token = read_line(path_from({"HF_TOKEN_PATH"}, hugging_face, "token"));
  }
  if (const std::string endpoint = variable({"HF_ENDPOINT"}); !endpoint.empty()) {
    options.endpoint = endpoint;
  }
  if (options.registry.empty()) options.registry = fmt::format("https://{}", kOllamaHost);
  const std::string timeout = variable({"HF_HUB_DOWNLOAD_TIMEOUT"});
  int seconds = 0;
  std::from_chars(timeout.data(), timeout.data() + timeout.size(), seconds);
  if (seconds > 0) {
    options.stall_timeout = std::chrono::seconds(seconds);
  }
  if (isatty(STDERR_FILENO) != 0) options.progress = ProgressBar();
  return options;
}

}  // namespace tensai
