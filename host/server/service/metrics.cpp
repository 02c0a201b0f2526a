#include "host/server/service/metrics.hpp"

#include <fmt/core.h>

namespace tensai {

void add_counters(BatchStats& sum, const BatchStats& more) {
  for (const auto counter :
       {&BatchStats::steps, &BatchStats::computed_tokens, &BatchStats::prompt_tokens,
        &BatchStats::cached_tokens, &BatchStats::restored_tokens, &BatchStats::generated_tokens,
        &BatchStats::encoded_parts, &BatchStats::cancelled, &BatchStats::evictions,
        &BatchStats::pauses}) {
    sum.*counter += more.*counter;
  }
  sum.drafts.drafted += more.drafts.drafted;
  sum.drafts.accepted += more.drafts.accepted;
}

void add_gauges(BatchStats& sum, const BatchStats& more) {
  for (const auto gauge : {&BatchStats::running, &BatchStats::waiting, &BatchStats::prefixes,
                           &BatchStats::state_bytes}) {
    sum.*gauge += more.*gauge;
  }
}

HttpResponse metrics_response(const Metrics& metrics) {
  HttpResponse response{.content_type = "text/plain; version=0.0.4; charset=utf-8"};
  const auto add = [&](std::string_view name, size_t value, std::string_view help) {
    response.body += fmt::format("# HELP tensai_{0} {1}\n# TYPE tensai_{0} {2}\ntensai_{0} {3}\n",
                                 name, help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  const BatchStats& batch = metrics.models.batch;
  add("requests_total", metrics.requests, "HTTP requests.");
  add("refusals_total", metrics.refusals, "Requests that a route or a check of access refused.");
  add("models_loaded", metrics.models.loaded, "Models in memory.");
  add("model_loads_total", metrics.models.loads, "Times that a model was loaded.");
  add("replies_running", batch.running, "Replies in the batch.");
  add("replies_waiting", batch.waiting, "Replies that are queued or paused.");
  add("replies_cancelled_total", batch.cancelled, "Replies whose client went away.");
  add("pauses_total", batch.pauses, "Times that a reply gave up its state for lack of memory.");
  add("steps_total", batch.steps, "Passes over the weights.");
  add("prompt_tokens_total", batch.prompt_tokens, "Prompt tokens of all replies, cached or not.");
  add("cached_tokens_total", batch.cached_tokens, "Prompt tokens that needed no computing.");
  add("restored_tokens_total", batch.restored_tokens, "Prompt tokens whose state came from disk.");
  add("computed_tokens_total", batch.computed_tokens, "Tokens that went through the model.");
  add("generated_tokens_total", batch.generated_tokens, "Tokens of replies.");
  add("drafted_tokens_total", batch.drafts.drafted, "Tokens that speculation guessed.");
  add("accepted_tokens_total", batch.drafts.accepted, "Guessed tokens that were right.");
  add("picture_parts_total", batch.encoded_parts, "Parts of pictures that went through the tower.");
  add("embedded_tokens_total", metrics.embedded_tokens, "Tokens of texts to embed.");
  add("cached_prefixes", batch.prefixes, "Sequences in the prefix cache.");
  add("evictions_total", batch.evictions, "Cached prefixes dropped for lack of memory.");
  add("state_bytes", batch.state_bytes, "Sequence state in use, cached prefixes included.");
  add("state_pool_bytes", metrics.models.pool_bytes, "The most that sequence state may take.");
  add("reserved_bytes", metrics.reserved_bytes, "RAM for all models, bodies and unsent answers.");
  add("memory_bytes", metrics.memory_bytes, "The most that those may take together.");
  return response;
}

}  // namespace tensai
