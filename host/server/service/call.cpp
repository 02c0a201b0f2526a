#include "host/server/service/call.hpp"

#include "host/inference/model/model_defaults.hpp"
#include "host/server/protocols/messages_api.hpp"
#include "host/server/protocols/ollama_replies.hpp"

namespace tensai {
namespace {

// The same responder, which keeps the model loaded for as long as a job holds it.
std::shared_ptr<Responder> with_lease(const std::shared_ptr<Responder>& responder,
                                      std::shared_ptr<Service> lease) {
  return {std::make_shared<std::pair<std::shared_ptr<Responder>, std::shared_ptr<Service>>>(
              responder, std::move(lease)),
          responder.get()};
}

}  // namespace

Site::Site(SiteOptions given, const Log& log)
    : options(std::move(given)),
      log(log),
      library(options.library, log),
      pool(options.library.model.runtime->memory(), options.keep_alive, log),
      downloads(options.library.hub) {
  for (const ServedModel& served : library.named()) pool.load(served);
}

ModelDescription Site::describe(const ServedModel& served) {
  ModelDescription model = library.describe(served);
  for (const LoadedModel& loaded : pool.loaded()) {
    if (loaded.served.key == served.key) model.state = loaded.state;
  }
  return model;
}

void Call::with_model(const std::string& name, std::optional<Role> role, ModelRoute route,
                      std::optional<KeepAlive> keep_alive) const {
  // A body that waits is no longer counted as one that is being read.
  const auto on_wait = [responder = responder, bytes = body_bytes] { responder->hold(bytes); };
  // The default is the operator's choice, so any client may set off its download.
  const bool may_generate = role.value_or(Role::generation) == Role::generation;
  if (const auto missing = may_generate ? site.library.missing_default(name) : std::nullopt) {
    const auto unheard = [](const DownloadProgress&) {};
    site.downloads.start(*missing, on_wait, unheard,
                         [=, call = *this](const std::exception_ptr& error) {
                           call.attempt([&] {
                             if (error) std::rethrow_exception(error);
                             call.with_model(name, role, route, keep_alive);
                           });
                         });
    return;
  }
  const ServedModel served = site.library.find(name, role);
  const auto on_ready = [call = *this, served, route](std::shared_ptr<Service> service) {
    ModelCall ready{call, served, *service};
    ready.responder = with_lease(call.responder, std::move(service));
    if (!ready.responder->closed()) ready.attempt([&] { route(ready); });
  };
  const auto on_error = [call = *this, served](const std::exception_ptr& error) {
    call.attempt([&] { throw call.site.library.explain(served, message_of(error)); });
  };
  site.pool.claim(served, {keep_alive, [responder = responder] { return responder->closed(); },
                           on_wait, on_ready, on_error});
}

void Call::attempt(const std::function<void()>& work) const {
  try {
    work();
  } catch (const std::exception& error) {
    responder->send(refusal(site, method, path, error));
  }
}

RequestDefaults ModelCall::defaults(const std::optional<SamplingOptions>& sampling) const {
  RequestDefaults defaults = static_cast<GenerationService&>(service).defaults();
  if (sampling) defaults.reply.sampling = *sampling;
  defaults.reply = with_parameters(std::move(defaults.reply), served.files);
  if (!served.files.system.empty()) defaults.chat.system = served.files.system;
  return defaults;
}

void ModelCall::encode(EncoderRequest request) const {
  site.log.detail(
      fmt::format("encoding {} texts of {} tokens in all", request.texts.size(), request.tokens));
  if (!responder->hold(request.response_bytes)) return;
  const bool accepted = static_cast<EncoderService&>(service).queue().submit(
      {.texts = std::move(request.texts),
       .wants_stop = [to = responder] { return to->closed(); },
       .on_done = [to = responder, write = std::move(request.write)](
                      std::vector<Embedding> vectors) { to->send(write(std::move(vectors))); },
       .on_error = [to = responder,
                    where = path](auto message) { to->send(error_at(where, {500}, message)); }});
  if (!accepted) refuse_for_full_queue();
  site.embedded_tokens += request.tokens;
}

HttpResponse error_at(std::string_view path, const Fault& fault, std::string_view message) {
  if (path.starts_with("/api/")) return ollama_error_response(fault, message);
  return (path.starts_with("/v1/messages") ? messages_error_response : error_response)(fault,
                                                                                       message);
}

HttpResponse refusal(Site& site, std::string_view method, std::string_view path,
                     const std::exception& error) {
  ++site.refusals;
  Fault fault{dynamic_cast<const Error*>(&error) != nullptr ? 400U : 500U};
  if (const auto* detailed = dynamic_cast<const ApiError*>(&error)) fault = detailed->fault();
  site.log.detail(fmt::format("{} {}: {}: {}", method, path, fault.status, error.what()));
  return error_at(path, fault, error.what());
}

}  // namespace tensai
