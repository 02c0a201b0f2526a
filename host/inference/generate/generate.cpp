#include "host/inference/generate/generate.hpp"

#include <fmt/core.h>

#include <utility>

namespace tensai {

ContinuousBatch batch_of_one(OpenedModel& model) {
  return {model.engine(),
          {.parallel = 1,
           .prefixes = 1,
           .speculation = model.speculation(),
           .vision = model.vision(),
           .store = model.prefix_store()}};
}

Generated generate(OpenedModel& model, const Tokenizer& tokenizer, const Prompt& prompt,
                   const ReplyOptions& options, const Listener& listener, size_t preamble) {
  Reply reply(tokenizer, prompt, options, model.plan().context);
  ContinuousBatch batch = batch_of_one(model);
  return generate(batch, prompt, std::move(reply), listener, model.log(), preamble);
}

Generated generate(ContinuousBatch& batch, const Prompt& prompt, Reply reply,
                   const Listener& listener, const Log& log, size_t preamble) {
  log.detail(fmt::format("seed: {}\nprompt of {} tokens:\n{}", reply.seed(), prompt.tokens.size(),
                         prompt.marked.text));
  std::optional<Generated> result;
  size_t heard_reasoning = 0;
  size_t heard_answer = 0;
  const auto tell_what_is_new = [&](const ReplyText& all) {
    listener.on_text({all.reasoning.substr(std::exchange(heard_reasoning, all.reasoning.size())),
                      all.answer.substr(std::exchange(heard_answer, all.answer.size()))});
  };
  batch.run_alone(
      {.prompt = prompt.tokens,
       .media = MediaFeeder(prompt.media),
       .boundaries = {prompt.lasting_tokens},
       .sharing = {.has_one_user = true, .preamble = preamble},
       .reply = std::move(reply),
       .wants_stop = listener.wants_stop,
       .on_read = listener.on_read,
       .on_token = [&](const Reply& so_far, const ReplyText&) { tell_what_is_new(so_far.text()); },
       .on_done = [&](Generated generated) { result.emplace(std::move(generated)); }});
  // A reply that is stopped gives up what it had held back.
  if (result->reply.finish() == Finish::cancelled) tell_what_is_new(result->reply.text());
  return *std::move(result);
}

}  // namespace tensai
