// What the routes of every protocol are made of.
#pragma once

#include <atomic>
#include <ctime>

#include "host/server/protocols/encoder_requests.hpp"
#include "host/server/service/downloads.hpp"
#include "host/server/service/model_library.hpp"
#include "host/server/service/model_pool.hpp"

namespace tensai {

struct SiteOptions {
  LibraryOptions library;
  KeepAlive keep_alive = std::chrono::minutes(5);
  bool embeds_token_ids = false;
  bool has_sampling_flags = false;  // which then hold for Ollama's clients too
};

// What all requests share.
struct Site {
  // Loads the models that the options name.
  Site(SiteOptions given, const Log& log);

  // With its state, if it is loaded.
  ModelDescription describe(const ServedModel& served);

  const SiteOptions options;
  const Log log;
  const int64_t started = std::time(nullptr);
  std::atomic<size_t> requests = 0;
  std::atomic<size_t> refusals = 0;
  std::atomic<size_t> embedded_tokens = 0;
  ModelLibrary library;
  ModelPool pool;
  Downloads downloads;  // last, since what follows a download uses the others
};

struct Call;

// One with its model, which stays loaded for as long as its responder lives.
struct ModelCall;
using ModelRoute = std::function<void(const ModelCall&)>;

// One request that has passed the checks of access.
struct Call {
  Site& site;
  std::string method;
  std::string path;
  Field body;
  size_t body_bytes;
  std::string owner;
  bool may_manage;  // whether it may download and delete
  std::shared_ptr<Responder> responder;
  Stopwatch watch;

  // Goes on with `route` once the model is loaded, which may be later and on another thread.
  void with_model(const std::string& name, std::optional<Role> role, ModelRoute route,
                  std::optional<KeepAlive> keep_alive = {}) const;
  // Answers with the error, if `work` fails.
  void attempt(const std::function<void()>& work) const;
};

struct ModelCall : Call {
  ServedModel served;
  Service& service;

  // Of a model that generates. The model's own stored defaults come before the server's.
  Completer& completer() const { return static_cast<GenerationService&>(service).completer(); }
  RequestDefaults defaults(const std::optional<SamplingOptions>& sampling = {}) const;
  Requester requester() const { return {owner, served.adapter}; }

  // Of an encoder.
  const Embedder& embedder() const { return static_cast<EncoderService&>(service).embedder(); }
  void encode(EncoderRequest request) const;
};

struct Route {
  std::string_view method;  // GET stands for HEAD too
  std::string_view path;    // one that ends in a slash stands for all below it
  void (*answer)(const Call&);
};

// For a route whose body names its model in `model`.
template <Role role, void (*answer)(const ModelCall&)>
void by_model(const Call& call) {
  call.with_model(call.body["model"].text_or(""), role, answer);
}

std::span<const Route> openai_routes();
std::span<const Route> anthropic_routes();
std::span<const Route> ollama_routes();
// Those that no protocol has: tokens, typed answers and metrics.
std::span<const Route> own_routes();

// In the shape of the protocol that the path belongs to.
HttpResponse error_at(std::string_view path, const Fault& fault, std::string_view message);
// The same, for any exception. It is counted and logged.
HttpResponse refusal(Site& site, std::string_view method, std::string_view path,
                     const std::exception& error);

}  // namespace tensai
