#include "host/server/service/serve.hpp"

#include <algorithm>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/embed_flags.hpp"
#include "cli/model_flags.hpp"
#include "cli/picture_flags.hpp"
#include "cli/reply_flags.hpp"
#include "host/models/catalog/supported_model.hpp"
#include "host/text/jinja/sandbox.hpp"

namespace tensai::cli::serve_command {
namespace {

constexpr Flag kAddress{"addr", "HOST:PORT", "where to listen, or $TENSAI_ADDR", "127.0.0.1:8080"};
constexpr Flag kApiKey{
    "api-key", "KEY",
    "what a client must send, or $TENSAI_API_KEY or $TENSAI_API_KEYS; may be repeated"};
constexpr Flag kNoAuth{"no-auth", "", "listen beyond loopback without a key"};
constexpr Flag kAllowHost{"allow-host", "NAME", "accept this Host, or * for any; may be repeated"};
constexpr Flag kAllowOrigin{"allow-origin", "URL",
                            "let this site's pages in, or * for any; may be repeated"};
constexpr Flag kAlias{"alias", "NAME", "accept this model name, or * for any; may be repeated"};
constexpr Flag kKeepAlive{"keep-alive", "TIME", "how long an idle cached model stays; -1 for ever",
                          "5m"};
constexpr Flag kMemory{"memory", "SIZE", "for all models and requests (default: what is free)"};
constexpr Flag kStoreChats{"store-chats", "",
                           "keep the state of whole prompts on disk, not only of system prompts"};
constexpr Flag kEmbed{"embed", "REF", "a model for /v1/embeddings"};
constexpr Flag kRerank{"rerank", "REF", "a cross-encoder for /v1/rerank"};
constexpr Flag kEmbedIds{"embed-ids", "", "let /v1/embeddings take token ids"};
constexpr Flag kParallel{"parallel", "N", "replies that are computed together", "32"};
constexpr Flag kQueue{"queue", "N", "further replies that may wait", "256"};
constexpr Flag kPrefixes{"prefixes", "N", "conversations that the prefix cache keeps", "64"};
constexpr Flag kConnections{"connections", "N", "the most open connections", "512"};
constexpr Flag kMaxBody{"max-body", "SIZE", "the largest request body", "32M"};
constexpr Flag kRequestMemory{
    "request-memory", "SIZE",
    "for all large bodies and unsent responses; by default from the free memory"};
constexpr Flag kTimeout{"timeout", "SECONDS", "how long a client may stall", "30"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> every(const Arguments& arguments, const Flag& flag) {
  return {arguments.all(flag).begin(), arguments.all(flag).end()};
}

HttpOptions http_options(const Arguments& arguments) {
  std::string address = variable("TENSAI_ADDR");
  if (address.empty() || arguments.has(kAddress)) address = arguments.text(kAddress);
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
          .request_memory = arguments.has(kRequestMemory) ? arguments.bytes(kRequestMemory) : 0,
          .connections = arguments.count(kConnections, 1),
          .timeout = std::chrono::seconds(arguments.count(kTimeout, 1))};
}

std::vector<std::string> api_keys(const Arguments& arguments) {
  std::vector<std::string> keys = every(arguments, kApiKey);
  if (keys.empty()) {
    std::istringstream list(variable("TENSAI_API_KEYS"));
    for (std::string key; std::getline(list >> std::ws, key, ',');) keys.push_back(key);
    if (std::string key = variable("TENSAI_API_KEY"); !key.empty()) keys.push_back(std::move(key));
  }
  for (const std::string& key : keys) {
    // Most likely an unset variable, which must not open the server.
    if (key.empty()) fail_usage("-api-key is empty, or one of TENSAI_API_KEYS is");
    // Such as the carriage return of a file of variables. No client could send it.
    if (key.starts_with(' ') || key.ends_with(' ') ||
        std::ranges::any_of(key, [](uint8_t byte) { return byte < ' '; })) {
      fail_usage("the API key has a control character, or a space at one end: remove it");
    }
  }
  return keys;
}

AccessOptions access_options(const Arguments& arguments) {
  arguments.allow_one_of({kApiKey, kNoAuth});
  AccessOptions options{.api_keys = api_keys(arguments),
                        .hosts = every(arguments, kAllowHost),
                        .origins = every(arguments, kAllowOrigin)};
  for (std::string& origin : options.origins) {
    if (origin.ends_with('/')) origin.pop_back();
  }
  return options;
}

KeepAlive keep_alive(const Arguments& arguments) {
  const std::optional<KeepAlive> time = parse_keep_alive(arguments.text(kKeepAlive));
  if (!time) fail_usage("-keep-alive takes seconds, or a time such as 10m or 1h30m");
  return *time;
}

// The built-in default is downloaded only when it is asked for, unless a flag is about it.
void name_models(const Arguments& arguments, LibraryOptions& options) {
  options.models = every(arguments, kModel);
  if (!options.models.empty()) return;
  const ModelOptions& model = options.model;
  if (model.reference != kModel.fallback || !model.draft.empty() || !model.mmproj.empty() ||
      !model.adapters.empty() || model.plan.open_remote || options.generation.chat_template) {
    options.models = {model.reference};
  } else {
    options.unnamed_default = model.reference;
  }
}

LibraryOptions library_options(const Arguments& arguments) {
  LibraryOptions options{.aliases = every(arguments, kAlias),
                         .hub = screening_options(plugin_folders(arguments)),
                         .model = replying_model_options(arguments)};
  if (arguments.has(kMmproj)) options.model.mmproj = arguments.only(kMmproj);
  options.model.prefix_store.keeps_conversations = arguments.has(kStoreChats);
  GenerationOptions& generation = options.generation;
  generation.chat_template = user_template(arguments);
  generation.defaults.reply.max_tokens = arguments.count(kMaxTokens, 1);
  generation.defaults.chat = chat_options(arguments);
  generation.sampling = [&](const OpenedModel& model) {
    return sampling_options(arguments, model);
  };
  generation.batch = {arguments.count(kParallel, 1), arguments.count(kPrefixes, 0)};
  options.queue = arguments.count(kQueue, 0);
  if (arguments.has(kEmbed)) options.embed_model = arguments.only(kEmbed);
  if (arguments.has(kRerank)) options.rerank_model = arguments.only(kRerank);
  options.embed = embed_options(arguments);
  name_models(arguments, options);
  return options;
}

void run_server(const Arguments& arguments) {
  check_sampling_flags(arguments);
  const auto is_given = [&](const Flag& flag) { return arguments.has(flag); };
  serve({.http = http_options(arguments),
         .access = access_options(arguments),
         .site = {.library = library_options(arguments),
                  .keep_alive = keep_alive(arguments),
                  .embeds_token_ids = arguments.has(kEmbedIds),
                  .has_sampling_flags = std::ranges::any_of(sampling_flags(), is_given)},
         .memory_bytes = arguments.has(kMemory) ? arguments.bytes(kMemory) : 0},
        make_log(arguments));
}

const bool kAdded = add_command(
    {.name = "serve",
     .summary =
         "Serve OpenAI's, Anthropic's and Ollama's APIs and a chat page, for every cached model.",
     .flags = {{kAddress, kApiKey, kNoAuth, kAllowHost, kAllowOrigin, kAlias, kMmproj},
               {kParallel, kQueue, kPrefixes, kConnections, kMaxBody, kRequestMemory, kTimeout},
               {kKeepAlive, kMemory, kStoreChats},
               {kEmbed, kRerank, kEmbedIds},
               embed_flags(),
               {kMaxTokens},
               chat_flags(),
               sampling_flags(),
               speculation_flags(),
               model_flags()},
     .run = run_server});

}  // namespace
}  // namespace tensai::cli::serve_command
