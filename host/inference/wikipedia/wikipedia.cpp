#include "host/inference/wikipedia/wikipedia.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <thread>

#include "host/core/support/fail.hpp"
#include "host/models/hub/http.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

using jinja::Value;

constexpr size_t kMostCharacters = 700;
constexpr size_t kMostResponseBytes = 1 << 20;
constexpr std::chrono::seconds kTimeLimit{15};
constexpr std::chrono::seconds kLongestWait{60};  // the span of the limit on requests
constexpr std::string_view kLanguage = "{lang}";

bool is_japanese(std::string_view text) {
  // The iteration mark, kana, Han, its compatibility forms, half-width katakana and the rare Han.
  constexpr std::pair<int32_t, int32_t> kRanges[] = {{0x3005, 0x3007}, {0x3041, 0x30FF},
                                                     {0x3400, 0x9FFF}, {0xF900, 0xFAFF},
                                                     {0xFF66, 0xFF9F}, {0x20000, 0x323AF}};
  while (!text.empty()) {
    const std::string_view character = unicode::first_character(text);
    const int32_t point = unicode::code_point(character);
    for (const auto& [first, last] : kRanges) {
      if (first <= point && point <= last) return true;
    }
    text.remove_prefix(character.size());
  }
  return false;
}

std::string_view first_characters(std::string_view text, size_t count) {
  size_t end = 0;
  for (; count > 0 && end < text.size(); --count)
    end += unicode::first_character(text.substr(end)).size();
  return text.substr(0, end);
}

// At the end of a sentence, unless that would lose more than half.
std::string shortened(std::string_view text) {
  const std::string_view start = first_characters(text, kMostCharacters);
  if (start.size() == text.size()) return std::string(text);
  size_t end = 0;
  for (const std::string_view stop : {"。", ". ", ".\n"}) {
    if (const size_t at = start.rfind(stop); at != std::string_view::npos) {
      end = std::max(end, at + unicode::first_character(stop).size());
    }
  }
  if (end > first_characters(text, kMostCharacters / 2).size())
    return std::string(start.substr(0, end));
  return std::string(start) + "...";
}

std::string read_query(std::string_view arguments) {
  Value query;
  try {
    query = jinja::read_json(arguments, jinja::Source::kRequest).dict()["query"];
  } catch (const Error& error) {
    fail("the arguments are not a JSON object: {}", error.what());
  }
  if (!query.is_text() || unicode::trim_start(query.text().view()).empty()) {
    fail("the argument query must be a text to search for");
  }
  return std::string(query.text().view());
}

// Wikimedia allows a client that names no way to reach its operator ten requests a minute.
std::string user_agent() {
  const char* variable = std::getenv("TENSAI_CONTACT");
  std::string contact = variable != nullptr ? variable : "";
  std::erase_if(contact, [](uint8_t byte) { return std::iscntrl(byte) != 0; });
  return fmt::format("tensai-host/" TENSAI_VERSION " ({})",
                     contact.empty() ? "a local LLM runtime's look-up tool" : contact);
}

class Wiki {
 public:
  // The hub's token is not for here.
  explicit Wiki(const std::string& url)
      : client_({.endpoint = url, .ca_bundle = HubOptions::from_environment().ca_bundle},
                {user_agent(), kTimeLimit}) {}

  std::vector<std::string> search(const std::string& words) {
    return query({{"list", "search"}, {"srsearch", words}, {"srlimit", "3"}, {"srprop", ""}},
                 "search", "title");
  }

  std::string introduction(const std::string& title) {
    const std::vector<std::string> extracts = query({{"prop", "extracts"},
                                                     {"exintro", "1"},
                                                     {"explaintext", "1"},
                                                     {"redirects", "1"},
                                                     {"titles", title}},
                                                    "pages", "extract");
    return extracts.empty() ? "" : extracts.front();
  }

 private:
  // The field of each item in one of the response's lists that has it.
  std::vector<std::string> query(QueryString parameters, std::string_view list,
                                 std::string_view field) {
    parameters.insert(parameters.end(),
                      {{"action", "query"}, {"format", "json"}, {"formatversion", "2"}});
    const std::string body = fetch(parameters);
    try {
      const Value response = jinja::read_json(body, jinja::Source::kRequest);
      if (const Value& error = response.dict()["error"]; error.is_dict()) {
        fail("{}", shortened(error.dict()["info"].text().view()));
      }
      std::vector<std::string> texts;
      for (const Value& item : response.dict()["query"].dict()[list].list().items()) {
        if (const Value& text = item.dict()[field]; text.truthy())
          texts.emplace_back(text.text().view());
      }
      return texts;
    } catch (const Error& error) {
      fail("Wikipedia gave no result: {}", error.what());
    }
  }

  std::string fetch(const QueryString& parameters) {
    std::string body;
    const auto receive = [&](const Response&, std::string_view bytes) {
      body += bytes;
      if (body.size() > kMostResponseBytes) fail("Wikipedia's response is larger than 1 MiB");
    };
    const auto ask = [&] { return client_.get("w/api.php", std::nullopt, receive, parameters); };
    Response response = ask();
    if (response.status == 429 && response.retry_after <= kLongestWait) {
      std::this_thread::sleep_for(std::max(response.retry_after, std::chrono::seconds(1)));
      response = ask();
    }
    if (response.status != 200) fail("Wikipedia answered with HTTP status {}", response.status);
    return body;
  }

  HttpClient client_;
};

std::string look_up(std::string site, std::string_view arguments) {
  const std::string query = read_query(arguments);
  const char* language = is_japanese(query) ? "ja" : "en";
  if (const size_t at = site.find(kLanguage); at != std::string::npos) {
    site.replace(at, kLanguage.size(), language);
  }
  Wiki wiki(site);
  const std::vector<std::string> titles = wiki.search(query);
  if (titles.empty()) return fmt::format("No article matches \"{}\".", query);
  const std::string introduction = wiki.introduction(titles.front());
  std::string result = fmt::format(
      "{} ({}.wikipedia.org)\n{}", titles.front(), language,
      introduction.empty() ? "The article has no introduction." : shortened(introduction));
  if (titles.size() > 1) {
    result += fmt::format("\n\nOther matches: {}", fmt::join(std::span(titles).subspan(1), ", "));
  }
  return result;
}

}  // namespace

LocalTool wikipedia_tool(std::string site) {
  return {{.name = "wikipedia",
           .description = "Search Wikipedia. Returns the introduction of the best match, and the "
                          "titles of other matches.",
           .parameters = R"({"type": "object", "properties": {"query": {"type": "string",
               "description": "What to look up, such as a name"}}, "required": ["query"]})"},
          std::bind_front(look_up, std::move(site))};
}

}  // namespace tensai
