// A loaded model, with the thread that runs its requests. Any thread may call one.
#pragma once

#include "host/inference/embed/embed_queue.hpp"
#include "host/server/completion/completer.hpp"
#include "host/server/protocols/model_description.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {

class Service {
 public:
  virtual ~Service() = default;

  virtual const OpenedModel& model() const = 0;
  virtual const Tokenizer& tokenizer() const = 0;
  // The most tokens in a request.
  virtual size_t context() const = 0;
  virtual size_t pool_bytes() const { return 0; }
  virtual BatchStats stats() const { return {}; }

  ModelState state() const;
  // Of one request that is not unusually long.
  size_t usual_state_bytes() const;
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
                    const Log& log);

  Completer& completer() { return *completer_; }
  const RequestDefaults& defaults() const { return defaults_; }

  const OpenedModel& model() const override { return model_; }
  const Tokenizer& tokenizer() const override { return completer_->tokenizer(); }
  size_t context() const override { return completer_->context(); }
  size_t pool_bytes() const override { return completer_->pool_bytes(); }
  BatchStats stats() const override { return completer_->stats(); }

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

 private:
  Embedder embedder_;
  EmbedQueue queue_;
};

}  // namespace tensai
