#include "host/serve/serve.hpp"

#include <algorithm>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/embed_flags.hpp"
#include "cli/model_flags.hpp"
#include "cli/reply_flags.hpp"
#include "host/jinja/sandbox.hpp"

namespace tensai::cli {
namespace {

constexpr Flag kAddress{"addr", "HOST:PORT", "where to listen, or $TENSAI_ADDR", "127.0.0.1:8080"};
constexpr Flag kApiKey{"api-key", "KEY", "what clients must send, or $TENSAI_API_KEY"};
constexpr Flag kNoAuth{"no-auth", "", "listen beyond loopback without a key"};
constexpr Flag kAllowHost{"allow-host", "NAME", "accept this Host, or * for any; may be repeated"};
constexpr Flag kAllowOrigin{"allow-origin", "URL",
                            "let this site's pages in, or * for any; may be repeated"};
constexpr Flag kAlias{"alias", "NAME", "accept this model name, or * for any; may be repeated"};
constexpr Flag kEmbed{"embed", "REF", "a model for /v1/embeddings"};
constexpr Flag kRerank{"rerank", "REF", "a cross-encoder for /v1/rerank"};
constexpr Flag kEmbedIds{"embed-ids", "", "let /v1/embeddings take token ids"};
constexpr Flag kParallel{"parallel", "N", "replies that are computed together", "32"};
constexpr Flag kQueue{"queue", "N", "further replies that may wait", "256"};
constexpr Flag kPrefixes{"prefixes", "N", "conversations that the prefix cache keeps", "64"};
constexpr Flag kConnections{"connections", "N", "the most open connections", "512"};
constexpr Flag kMaxBody{"max-body", "SIZE", "the largest request body", "32M"};
constexpr Flag kTimeout{"timeout", "SECONDS", "how long a client may stall", "30"};

std::string flag_or_variable(const Arguments& arguments, const Flag& flag, const char* variable) {
  if (arguments.has(flag)) return arguments.text(flag);
  const char* value = std::getenv(variable);
  return std::string(value != nullptr && *value != '\0' ? value : flag.fallback);
}

std::vector<std::string> every(const Arguments& arguments, const Flag& flag) {
  return {arguments.all(flag).begin(), arguments.all(flag).end()};
}

HttpOptions http_options(const Arguments& arguments) {
  const std::string address = flag_or_variable(arguments, kAddress, "TENSAI_ADDR");
  const size_t colon = address.rfind(':');
  const int port =
      colon == std::string::npos ? -1 : parse_number<int>(kAddress, &address[colon + 1]);
  if (!std::in_range<uint16_t>(port) || colon == 0) {
    fail_usage("-addr takes HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080, not '{}'", address);
  }
  if (arguments.bytes(kMaxBody) > jinja::kMaxTextBytes) {
    fail_usage("-max-body takes at most {}M", jinja::kMaxTextBytes >> 20);
  }
  const bool bracketed = address.starts_with('[') && address[colon - 1] == ']';
  return {.host = bracketed ? address.substr(1, colon - 2) : address.substr(0, colon),
          .port = static_cast<uint16_t>(port),
          .loopback_only = !arguments.has(kNoAuth),
          .body_bytes = arguments.bytes(kMaxBody),
          .connections = arguments.count(kConnections, 1),
          .timeout = std::chrono::seconds(arguments.count(kTimeout, 1))};
}

AccessOptions access_options(const Arguments& arguments) {
  arguments.allow_one_of({kApiKey, kNoAuth});
  AccessOptions options{.api_key = flag_or_variable(arguments, kApiKey, "TENSAI_API_KEY"),
                        .hosts = every(arguments, kAllowHost),
                        .origins = every(arguments, kAllowOrigin)};
  // Most likely an unset variable, which must not open the server.
  if (arguments.has(kApiKey) && options.api_key.empty()) fail_usage("-api-key is empty");
  // Such as the carriage return of a file of variables. No client could send it.
  const std::string& key = options.api_key;
  if (key.starts_with(' ') || key.ends_with(' ') ||
      std::ranges::any_of(key, [](uint8_t byte) { return byte < ' '; })) {
    fail_usage("the API key has a control character, or a space at one end: remove it");
  }
  for (std::string& origin : options.origins) {
    if (origin.ends_with('/')) origin.pop_back();
  }
  return options;
}

void run_server(const Arguments& arguments) {
  check_sampling_flags(arguments);
  ServeOptions options;
  options.http = http_options(arguments);
  options.routes.access = access_options(arguments);
  options.routes.defaults.reply.max_tokens = arguments.count(kMaxTokens, 1);
  options.routes.defaults.chat = chat_options(arguments);
  options.routes.aliases = every(arguments, kAlias);
  options.routes.embeds_token_ids = arguments.has(kEmbedIds);
  options.model = replying_model_options(arguments);
  options.chat_template = user_template(arguments);
  options.sampling = [&](const OpenedModel& model) { return sampling_options(arguments, model); };
  options.batch = {arguments.count(kParallel, 1), arguments.count(kPrefixes, 0)};
  options.queue = arguments.count(kQueue, 0);
  if (arguments.has(kEmbed)) options.embed_model = arguments.text(kEmbed);
  if (arguments.has(kRerank)) options.rerank_model = arguments.text(kRerank);
  options.embed = embed_options(arguments);
  serve(std::move(options), make_log(arguments));
}

const bool kAdded = add_command(
    {.name = "serve",
     .summary =
         "Serve OpenAI's and Anthropic's APIs and a chat page. Flags for replies set defaults.",
     .flags = {{kAddress, kApiKey, kNoAuth, kAllowHost, kAllowOrigin, kAlias},
               {kParallel, kQueue, kPrefixes, kConnections, kMaxBody, kTimeout},
               {kEmbed, kRerank, kEmbedIds},
               embed_flags(),
               {kMaxTokens},
               chat_flags(),
               sampling_flags(),
               speculation_flags(),
               model_flags()},
     .run = run_server});

}  // namespace
}  // namespace tensai::cli
