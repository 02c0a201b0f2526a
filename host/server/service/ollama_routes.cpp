#include "host/core/support/fail.hpp"
#include "host/models/catalog/catalog.hpp"
#include "host/server/protocols/ollama_replies.hpp"
#include "host/server/protocols/ollama_requests.hpp"
#include "host/server/service/call.hpp"

namespace tensai {
namespace {

// Clients choose features by it, so it is that of the Ollama whose API this follows.
void tell_version(const Call& call) { call.responder->send({.body = R"({"version":"0.24.0"})"}); }

void list_tags(const Call& call) {
  std::vector<OllamaModel> models;
  for (const ServedModel& served : call.site.library.list()) {
    models.push_back({call.site.library.describe(served), served.files});
  }
  call.responder->send(tags_response(models));
}

void list_loaded(const Call& call) {
  std::vector<OllamaModel> models;
  for (const auto& [served, state, bytes, time_left] : call.site.pool.loaded()) {
    models.push_back({call.site.library.describe(served), served.files, bytes, time_left});
    models.back().description.state = state;
  }
  call.responder->send(ps_response(models));
}

void show_details(const Call& call) {
  ModelLibrary& library = call.site.library;
  const ServedModel served = library.find(read_model_name(call.body), {});
  try {
    call.responder->send(
        show_response({library.describe(served), served.files}, served.chat_template));
  } catch (const Error& error) {
    throw library.explain(served, error.what());
  }
}

OllamaReply reply_for(const Call& call, const std::string& model) {
  const std::string asked = read_model_name(call.body);
  return {.model = asked.empty() ? model : asked,
          .chat = call.path == "/api/chat",
          .stream = call.body["stream"].flag(true),
          .watch = call.watch,
          .load_seconds = call.watch.seconds()};
}

void load_or_unload(const Call& call) {
  const std::string name = read_model_name(call.body);
  const std::optional<KeepAlive> keep_alive = read_keep_alive(call.body);
  if (keep_alive == KeepAlive()) {
    const ServedModel served = call.site.library.find(name, {});
    call.site.pool.release(served.files.path);
    return call.responder->send(ollama_empty_response(reply_for(call, served.id), "unload"));
  }
  const auto answer = [](const ModelCall& ready) {
    ready.responder->send(ollama_empty_response(reply_for(ready, ready.served.id), "load"));
  };
  call.with_model(name, std::nullopt, answer, keep_alive);
}

void answer_with(const Call& call, const char* input,
                 Completion (*read)(const Field&, const RequestDefaults&)) {
  const auto is_empty = [&](const char* key) { return !call.body[key].value().truthy(); };
  if (is_empty(input) && is_empty("suffix") && is_empty("images")) return load_or_unload(call);
  const auto answer = [read](const ModelCall& ready) {
    OllamaReply reply = reply_for(ready, ready.served.id);
    const auto sampling =
        ready.site.options.has_sampling_flags ? std::nullopt : std::optional(ollama_sampling());
    ready.completer().start(
        read(ready.body, ready.defaults(sampling)), ready.requester(),
        make_ollama_writer(std::move(reply), ready.service.tokenizer(), ready.responder));
  };
  call.with_model(read_model_name(call.body), Role::generation, answer, read_keep_alive(call.body));
}

void answer_chat(const Call& call) { answer_with(call, "messages", read_ollama_chat); }
void answer_prompt(const Call& call) { answer_with(call, "prompt", read_ollama_generate); }

void embed_input(const Call& call) {
  const auto answer = [](const ModelCall& ready) {
    const OllamaReply reply = reply_for(ready, ready.served.id);
    EncoderRequest request = ready.path == "/api/embed"
                                 ? read_ollama_embed(ready.body, ready.embedder(), reply)
                                 : read_ollama_embeddings(ready.body, ready.embedder());
    if (request.texts.empty()) return ready.responder->send(request.write({}));
    ready.encode(std::move(request));
  };
  call.with_model(read_model_name(call.body), Role::embedding, answer, read_keep_alive(call.body));
}

// Passes a download's progress on to the client that asked for it.
class PullReport {
 public:
  explicit PullReport(const Call& call)
      : responder_(call.responder), streams_(call.body["stream"].flag(true)) {}

  void begin() const {
    if (!streams_) return;
    begin_lines(*responder_);
    responder_->write("{\"status\":\"pulling manifest\"}\n");
  }

  void operator()(const DownloadProgress& progress) {
    constexpr double kSecondsBetweenLines = 0.06;
    if (responder_->closed()) fail("the client has gone");
    if (!streams_ || (!progress.finished && since_line_.seconds() < kSecondsBetweenLines)) return;
    responder_->write(pull_line(progress));
    since_line_ = {};
  }

  void operator()(const std::exception_ptr& error) const {
    end_lines(*responder_, streams_,
              error ? ollama_error_response({500}, message_of(error))
                    : HttpResponse{.body = R"({"status":"success"})"});
  }

 private:
  std::shared_ptr<Responder> responder_;
  bool streams_;
  Stopwatch since_line_;
};

std::string name_to_manage(const Call& call) {
  if (!call.may_manage) {
    refuse({403},
           "only a client on the server's own machine, or with its API key, may have it "
           "download or delete a model");
  }
  std::string name = read_model_name(call.body);
  if (name.empty()) call.body["model"].reject("a model's name");
  return name;
}

void pull_named(const Call& call) {
  const std::string name = name_to_manage(call);
  const PullReport report(call);
  if (call.site.library.is_named(name)) {
    report.begin();
    return report(nullptr);
  }
  call.site.downloads.start(name, [&] { report.begin(); }, report, report);
}

void delete_named(const Call& call) {
  const std::string name = name_to_manage(call);
  const LocalModel files = call.site.library.find_cached(name);
  if (std::ranges::contains(call.site.library.named(), files.path,
                            [](const ServedModel& served) { return served.files.path; })) {
    fail("{} can't be deleted, since the server was started with it", files.name);
  }
  remove_model(name);
  call.site.pool.release(files.path);
  call.responder->send({.body = "{}"});
}

}  // namespace

std::span<const Route> ollama_routes() {
  static constexpr Route kRoutes[] = {
      {"GET", "/api/version", tell_version}, {"GET", "/api/tags", list_tags},
      {"GET", "/api/ps", list_loaded},       {"POST", "/api/show", show_details},
      {"POST", "/api/chat", answer_chat},    {"POST", "/api/generate", answer_prompt},
      {"POST", "/api/embed", embed_input},   {"POST", "/api/embeddings", embed_input},
      {"POST", "/api/pull", pull_named},     {"DELETE", "/api/delete", delete_named},
  };
  return kRoutes;
}

}  // namespace tensai
