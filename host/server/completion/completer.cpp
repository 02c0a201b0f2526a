#include "host/server/completion/completer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "host/core/support/fail.hpp"
#include "host/inference/batch/preamble.hpp"
#include "host/inference/generate/prompter.hpp"
#include "host/inference/model/describe.hpp"
#include "host/server/completion/choice.hpp"
#include "host/server/http/api_error.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/format/answer_start.hpp"
#include "host/text/format/infill.hpp"

namespace tensai {
namespace {

// Of the prompts' tokens with their alternatives, since a response holds them all at once.
constexpr size_t kMostPromptLogprobs = 1 << 20;

std::optional<ChatFormat> read_template(const Checkpoint& checkpoint, const Tokenizer& tokenizer,
                                        const std::optional<TemplateSource>& from_user) {
  if (!from_user) {
    const StoredTemplates stored = stored_chat_templates(checkpoint);
    if (!stored.standard && !stored.tool_use) return std::nullopt;
  }
  return ChatFormat(choose_template(checkpoint, from_user), &tokenizer);
}

size_t usable_context(OpenedModel& model) {
  const Engine& engine = model.engine();
  const size_t context = job_context(engine);
  const std::string pool = describe_bytes(engine.pages().budget_bytes());
  if (context == 0) fail("the {} for sequence state hold no request: raise -kv-memory", pool);
  if (context < engine.plan().context) {
    model.log().notice(fmt::format(
        "a request may have {} tokens, not {}: no more fit the {} for sequence state (-kv-memory)",
        context, engine.plan().context, pool));
  }
  return context;
}

std::optional<Grammar> grammar_of(const Completion& completion, const Convention* convention) {
  CallOptions calls = completion.calls;
  if (!completion.must_call) calls.or_answer = completion.format;
  calls.or_text = !completion.must_call && !completion.format;
  if (completion.tools.empty() ||
      (calls.or_text && std::ranges::none_of(completion.tools, &Tool::strict))) {
    return completion.format;
  }
  return call_grammar(*convention, completion.tools, calls);
}

// Once the budget is spent, makes the model write the marker that closes its reasoning.
decltype(Job::steer) enforcer_of(std::optional<size_t> budget, const Prompt& prompt,
                                 const Tokenizer& tokenizer) {
  if (!budget) return {};
  const std::string marker(ReasoningSplitter(prompt, tokenizer).preamble().closer);
  if (marker.empty()) return {};
  return [budget = *budget, closer = tokenizer.encode({marker})](const Reply& reply,
                                                                 std::span<float> logits) {
    // The others stay allowed, since a grammar may first have a character to finish.
    constexpr float kCertain = 1e9F;
    if (!reply.in_reasoning() || reply.tokens().size() < budget) return;
    const Token token = closer[(reply.tokens().size() - budget) % closer.size()];
    if (std::cmp_less(token, logits.size())) logits[token] = kCertain;
  };
}

std::string describe(const Completion& completion, const Prompt& prompt) {
  if (!completion.chat) return "text to continue:\n" + prompt.marked.text;
  return fmt::format(
      "{} messages; tools: [{}]\n{}", completion.chat->conversation().messages.size(),
      fmt::join(completion.tools | std::views::transform(&Tool::name), ", "), prompt.marked.text);
}

}  // namespace

Completer::Completer(OpenedModel& model, const std::optional<TemplateSource>& from_user,
                     const BatchOptions& batch, size_t queue)
    : log_(model.log()),
      tokenizer_(Tokenizer::load(model.checkpoint())),
      chat_(read_template(model.checkpoint(), tokenizer_, from_user)),
      vision_(batch.vision),
      vocabulary_(model.plan().graph.vocabulary),
      context_(usable_context(model)),
      pool_bytes_(model.engine().pages().budget_bytes()),
      batcher_(model.engine(), batch, queue) {}

void Completer::start(const Completion& completion, const Requester& requester,
                      const std::shared_ptr<CompletionListener>& listener) {
  const std::vector<Prompt> prompts = prompts_that_fit(completion, requester.owner);
  size_t prompt_tokens = 0;
  for (const Prompt& prompt : prompts) prompt_tokens += prompt.tokens.size();

  const bool scores_prompts = completion.echo && completion.reply.top_logprobs;
  const size_t top_count = completion.reply.top_logprobs.value_or(0);
  if (scores_prompts &&
      prompt_tokens * completion.choices * (top_count + 1) > kMostPromptLogprobs) {
    refuse({.param = "logprobs"},
           "logprobs: with echo, expected at most {} in all: send several requests",
           kMostPromptLogprobs);
  }

  const size_t count = prompts.size() * completion.choices;
  const auto progress = std::make_shared<Choice::Progress>(Choice::Progress{
      listener, log_.detail, ++requests_, completion.choices, count, {}, completion.tools});
  ReplyOptions options = reply_options(completion);
  std::vector<Job> jobs;
  for (const Prompt& prompt : prompts) {
    log_.detail(fmt::format("request {}: {}", progress->number, describe(completion, prompt)));
    const std::vector<size_t> branches = boundaries(prompt);
    Sharing sharing{requester.owner, message_edges(prompt.tokens, tokenizer_)};
    sharing.adapter = requester.adapter;
    if (completion.chat && completion.earlier_tokens.empty()) {
      sharing.preamble = preamble_tokens(*completion.chat, prompt, chat(), tokenizer_);
    }
    options.sampling.seed = completion.reply.sampling.seed;
    for (size_t left = completion.choices; left > 0; --left) {
      const auto choice = std::make_shared<Choice>(progress, jobs.size(), completion,
                                                   convention(completion), prompt);
      jobs.push_back({.prompt = prompt.tokens,
                      .media = MediaFeeder(prompt.media),
                      .boundaries = branches,
                      .sharing = sharing,
                      .reply = Reply(tokenizer_, prompt, options, context_),
                      .wants_stop = [listener] { return listener->wants_stop(); },
                      .steer = enforcer_of(completion.reasoning_budget, prompt, tokenizer_),
                      .on_token = std::bind_front(&Choice::add, choice),
                      .on_done = std::bind_front(&Choice::finish, choice),
                      .on_error = std::bind_front(&CompletionListener::on_error, listener)});
      if (scores_prompts)
        jobs.back().on_prompt_logits = std::bind_front(&Choice::score_prompt, choice, top_count);
      jobs.back().reply->follow(choice->parser());
      if (options.sampling.seed) ++*options.sampling.seed;
    }
  }
  if (!batcher_.submit(std::move(jobs), [&] { listener->on_accept(count, prompt_tokens); })) {
    refuse_for_full_queue();
  }
}

void Completer::ask(const Inquiry& inquiry, const Requester& requester,
                    std::function<std::string(const Answers&)> write,
                    const std::shared_ptr<Responder>& responder) {
  const auto prompt_for = [&](const ChatRequest& request) {
    // A long state is rendered for each of up to thousands of questions.
    if (responder->closed()) fail("the client has gone");
    return chat().prompt(request, tokenizer_, context_);
  };
  const Respondent respondent{.prompt_for = prompt_for,
                              .tokenizer = std::bind_front(&Completer::tokenizer, this),
                              .context = context_,
                              .vocabulary = vocabulary_,
                              .caches = true};
  std::vector<Job> jobs;
  Job& job = jobs.emplace_back(
      make_job(inquiry, respondent, [responder, write = std::move(write)](const Answers& answers) {
        responder->send({.body = write(answers)});
      }));
  job.sharing.owner = requester.owner;
  job.sharing.adapter = requester.adapter;
  job.wants_stop = [responder] { return responder->closed(); };
  job.on_error = [responder](auto message) { responder->send(error_response({500}, message)); };
  log_.detail(fmt::format("request {}: {} questions that share {} tokens", ++requests_,
                          inquiry.questions.size(), job.prompt.size()));
  if (!batcher_.submit(std::move(jobs), [] {})) refuse_for_full_queue();
}

const ChatFormat& Completer::chat() const {
  if (!chat_) {
    fail("this model has no chat template: use /v1/completions, or serve with -chat-template FILE");
  }
  return *chat_;
}

std::vector<Prompt> Completer::prompts_that_fit(const Completion& completion,
                                                const std::string& owner) const {
  const char* field = completion.chat ? "messages" : "prompt";
  std::vector<Prompt> prompts;
  const auto add = [&](Prompt prompt) {
    if (prompt.tokens.size() >= context_)
      throw ContextOverflow(prompt.tokens.size(), context_, field);
    prompts.push_back(std::move(prompt));
  };
  try {
    if (completion.chat) add(chat_prompt(completion, owner, context_));
    for (const TextOrTokens& input : completion.prompts) add(raw_prompt(input, completion.suffix));
  } catch (const HopelessPrompt&) {
    throw ContextOverflow(std::nullopt, context_, field);
  }
  return prompts;
}

Prompt Completer::chat_prompt(const Completion& completion, const std::string& owner,
                              std::optional<size_t> context) const {
  if (!completion.tools.empty() && chat().convention() == nullptr) {
    refuse({.param = "tools"},
           "this model's chat template has no tools in a form that is known here: leave them out, "
           "or serve with -chat-template FILE");
  }
  Prompt prompt =
      chat().prompt(*completion.chat, tokenizer_, context, picture_reader(vision_, owner));
  if (const std::vector<Token>& earlier = completion.earlier_tokens; !earlier.empty()) {
    for (const Token token : earlier) check_token(token, "context");
    prompt.tokens.insert_range(prompt.tokens.begin(), earlier);
    for (MediaSpan& span : prompt.media) span.first += earlier.size();
  }
  if (completion.answer_start.empty()) return prompt;
  return with_answer_started(std::move(prompt), completion.answer_start, tokenizer_);
}

Prompt Completer::raw_prompt(const TextOrTokens& input,
                             const std::optional<std::string>& suffix) const {
  Prompt prompt{.raw = true};
  if (chat_) prompt.turn_ends = chat_->turn_ends();
  if (const auto* text = std::get_if<std::string>(&input)) {
    prompt.marked = suffix ? infill_prompt(*text, *suffix, tokenizer_) : MarkedText{*text};
    refuse_hopeless_prompt(prompt.marked, tokenizer_, context_);
    prompt.tokens = tokenizer_.encode_raw_prompt(suffix ? "" : *text);
    if (suffix)
      std::ranges::copy(tokenizer_.encode(prompt.marked), std::back_inserter(prompt.tokens));
    return prompt;
  }
  prompt.tokens = std::get<std::vector<Token>>(input);
  TextDecoder decoder(tokenizer_);
  for (const Token token : prompt.tokens) {
    check_token(token, "prompt");
    prompt.marked.text += decoder.push(token);
  }
  prompt.marked.text += decoder.finish();
  return prompt;
}

void Completer::check_token(Token token, const char* field) const {
  if (std::cmp_less(token, vocabulary_)) return;
  refuse({.param = field}, "{}: the token id {} is outside the model's vocabulary of {}", field,
         token, vocabulary_);
}

// Where the next turn goes on from, and the start of the last message, which may be edited.
std::vector<size_t> Completer::boundaries(const Prompt& prompt) const {
  if (prompt.tokens.empty()) return {};
  if (prompt.raw) return {prompt.tokens.size() - 1};
  const size_t lasting = lasting_tokens(prompt, tokenizer_);
  size_t message = lasting;
  while (message > 0 && !tokenizer_.is_control(prompt.tokens[message - 1])) --message;
  return {message, lasting};
}

ReplyOptions Completer::reply_options(const Completion& completion) {
  ReplyOptions options = completion.reply;
  for (const auto& [token, bias] : options.sampling.bias) check_token(token, "logit_bias");
  if (const auto grammar = grammar_of(completion, convention(completion))) {
    std::call_once(trie_made_, [&] { trie_ = make_token_trie(tokenizer_); });
    options.constraint = Constraint{*grammar, trie_};
  }
  return options;
}

}  // namespace tensai
