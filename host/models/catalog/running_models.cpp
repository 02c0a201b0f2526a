#include "host/models/catalog/running_models.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <sstream>

#include "host/core/support/fail.hpp"
#include "host/models/hub/http.hpp"

namespace tensai {
namespace {

using namespace std::chrono_literals;

// A server that listens everywhere is reached on loopback.
std::string url_of(std::string address) {
  if (address.contains("://")) return address;
  if (address.starts_with("0.0.0.0:")) address.replace(0, 7, "127.0.0.1");
  if (address.starts_with("[::]:")) address.replace(0, 4, "[::1]");
  return "http://" + address;
}

// A model that stays has a date centuries ahead.
std::optional<std::chrono::seconds> time_until(std::string date) {
  if (date.ends_with('Z')) date.replace(date.size() - 1, 1, "+00:00");
  if (const size_t dot = date.find('.'); dot != std::string::npos) {
    date.erase(dot, date.find_first_of("+-", dot) - dot);
  }
  std::chrono::sys_seconds when;
  std::istringstream stream(date);
  if (!(stream >> std::chrono::parse("%FT%T%Ez", when))) return std::nullopt;
  const auto left =
      when - std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return left > std::chrono::years(10) ? std::nullopt : std::optional(std::max(left, 0s));
}

bool is_unprintable(uint8_t byte) { return std::iscntrl(byte) != 0; }

std::string ask_server(const std::string& url, const std::string& key) {
  if (std::ranges::any_of(key, is_unprintable)) fail("the API key has a control character");
  if (!url.starts_with("http://") && !url.starts_with("https://")) fail("{} is not HTTP", url);
  try {
    HttpClient client({.endpoint = url}, {.time_limit = 30s, .is_direct = true, .key = key});
    auto [response, document] = client.read("api/ps");
    if (response.status == 401) fail("it wants a valid key in TENSAI_API_KEY (HTTP 401)");
    if (response.status != 200) fail("it answers /api/ps with HTTP {}", response.status);
    return std::move(document);
  } catch (const TransientError& error) {
    fail("no server answers at {}; start one with `tensai-host serve`, or give -addr",
         error.what());
  } catch (const Error& error) {
    fail("cannot ask the server at {}: {}", url, error.what());
  }
}

}  // namespace

std::vector<RunningModel> running_models(std::string address, const std::string& key) {
  const std::string url = url_of(std::move(address));
  const std::string document = ask_server(url, key);
  std::vector<RunningModel> models;
  try {
    const auto answer = nlohmann::json::parse(document);
    for (const auto& entry : answer.at("models")) {
      RunningModel& model = models.emplace_back(
          entry.at("name").get<std::string>(), entry.value("size", size_t{}),
          entry.value("size_vram", size_t{}), entry.value("context_length", size_t{}),
          time_until(entry.value("expires_at", "")));
      std::ranges::replace_if(model.name, is_unprintable, '?');
    }
  } catch (const nlohmann::json::exception&) {
    fail("the server at {} sent no list of models", url);
  }
  return models;
}

}  // namespace tensai
