// A loaded model, with the thread that runs its requests. Any thread may call one.
#pragma once

#include "host/inference/embed/embed_queue.hpp"
#include "host/server/completion/completer.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {

class Service {
 public:
  virtual ~Service() = default;

  virtual const OpenedModel& model() const = 0;
  virtual const Tokenizer& tokenizer() const = 0;
  // The most tokens in a request.
  virtual size_t context() const = 0;
  // Whether it has finished every request that it accepted.
  virtual bool idle() const = 0;
};

struct GenerationOptions {
  std::optional<TemplateSource> chat_template;
  RequestDefaults defaults;
  // The sampling for a request that names none. It may come from the model.
  std::function<SamplingOptions(const OpenedModel&)> sampling;
  BatchOptions batch;
};

class GenerationService final : public Service {
 public:
  // `queue` replies may wait.
  GenerationService(const ModelOptions& model, GenerationOptions options, size_t queue,
                    const Log& log)
      : model_(model, log), defaults_(std::move(options.defaults)) {
    if (options.sampling) defaults_.reply.sampling = options.sampling(model_);
    options.batch.vision = model_.vision();
    defaults_.takes_pictures = model_.vision() != nullptr;
    if (defaults_.takes_pictures) model_.vision()->load_programs();
    options.batch.speculation = model_.speculation();
    completer_.emplace(model_, options.chat_template, options.batch, queue);
  }

  Completer& completer() { return *completer_; }
  const RequestDefaults& defaults() const { return defaults_; }

  const OpenedModel& model() const override { return model_; }
  const Tokenizer& tokenizer() const override { return completer_->tokenizer(); }
  size_t context() const override { return completer_->context(); }
  bool idle() const override {
    const BatchStats stats = completer_->stats();
    return stats.running + stats.waiting == 0;
  }

 private:
  OpenedModel model_;
  RequestDefaults defaults_;
  std::optional<Completer> completer_;
};

// An encoder or a cross-encoder.
class EncoderService final : public Service {
 public:
  EncoderService(const ModelOptions& model, const EmbedOptions& options, size_t most_jobs,
                 const Log& log)
      : embedder_(model, options, log), queue_(embedder_, most_jobs) {}

  const Embedder& embedder() const { return embedder_; }
  EmbedQueue& queue() { return queue_; }

  const OpenedModel& model() const override { return embedder_.model(); }
  const Tokenizer& tokenizer() const override { return embedder_.tokenizer(); }
  size_t context() const override { return embedder_.most_tokens(); }
  bool idle() const override { return queue_.idle(); }

 private:
  Embedder embedder_;
  EmbedQueue queue_;
};

}  // namespace tensai
