#include "host/server/completion/choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "host/inference/model/describe.hpp"

namespace tensai {
namespace {

using EventKind = ReplyEvent::Kind;

StopReason reason_for(Finish finish) {
  if (finish == Finish::end_token) return StopReason::end;
  if (finish == Finish::stop_string) return StopReason::stop_string;
  return finish == Finish::full_context ? StopReason::full_context : StopReason::length;
}

}  // namespace

Choice::Choice(std::shared_ptr<Progress> progress, size_t index, const Completion& completion,
               const Convention* convention, const Prompt& prompt)
    : progress_(std::move(progress)),
      index_(index),
      most_calls_(completion.calls.parallel ? SIZE_MAX : 1),
      echo_(completion.echo ? prompt.marked.text : ""),
      format_(completion.format) {
  if (!completion.tools.empty())
    parser_ = std::make_shared<CallParser>(*convention, completion.tools);
  if (completion.echo && completion.reply.top_logprobs && !prompt.tokens.empty()) {
    prompt_ = prompt.tokens;
    prompt_logprobs_.push_back({{prompt_[0], NAN}});
  }
  if (!completion.returns_tokens) return;
  exchange_ = prompt.tokens;
  for (const MediaSpan& span : prompt.media | std::views::reverse) {
    const auto first = exchange_.begin() + static_cast<ptrdiff_t>(span.first);
    exchange_.erase(first, first + static_cast<ptrdiff_t>(span.count));
  }
  if (!prompt.turn_ends.empty()) turn_end_ = prompt.turn_ends.front();
}

void Choice::score_prompt(size_t top_count, std::span<const float> logits) {
  const Token next = prompt_.at(prompt_logprobs_.size());
  prompt_logprobs_.push_back(log_probabilities(logits, next, top_count));
}

void Choice::add(const Reply& reply, const ReplyText& piece) {
  Delta delta = delta_of(piece);
  // The token that closes the reasoning is part of it.
  const bool reasoned = std::exchange(reasoning_, reply.in_reasoning());
  if ((reasoned || reasoning_) && reply.finish() != Finish::end_token) {
    ++progress_->usage.reasoning_tokens;
  }
  const auto fresh = reply.logprobs().subspan(logprobs_sent_);
  std::ranges::copy(fresh, std::back_inserter(delta.logprobs));
  logprobs_sent_ += fresh.size();
  pass_on(std::move(delta));
}

void Choice::finish(const Generated& generated) {
  const Reply& reply = generated.reply;
  Delta delta = delta_of({});
  delta.stop = reason_for(reply.finish());
  delta.stop_string = reply.stop_string();
  if (parser_) finish_calls(delta);
  if (format_ && (delta.stop == StopReason::end || delta.stop == StopReason::stop_string)) {
    delta.schema_miss = format_->find_miss(reply.text().answer);
  }
  if (format_ && format_->is_strict() && failure_.empty()) failure_ = delta.schema_miss;
  if (parser_ && parser_->calls() > 0) {
    pass_on({.choice = index_, .events = std::exchange(delta.events, {})});
    if (!is_cut_short(*delta.stop)) check_call();
  }
  if (!failure_.empty()) {
    progress_->listener->on_error(failure_);
    return;
  }
  pass_on(std::move(delta));

  progress_->log(fmt::format("request {}, choice {}: {}; seed {}{}", progress_->number, index_,
                             describe_cost(generated), reply.seed(),
                             reply.finish() == Finish::cancelled ? "; cancelled" : ""));
  Usage& usage = progress_->usage;
  usage.completion_tokens += reply.tokens().size();
  usage.prefill_seconds = generated.prefill_seconds;
  usage.decode_seconds = generated.total_seconds - generated.prefill_seconds;
  if (!exchange_.empty()) {
    usage.tokens = std::move(exchange_);
    usage.tokens.append_range(reply.tokens());
    if (turn_end_) usage.tokens.push_back(*turn_end_);
  }
  if (index_ % progress_->choices_per_prompt == 0) {
    usage.prompt_tokens += generated.prompt_tokens;
    usage.cached_tokens += generated.cached_tokens;
  }
  if (--progress_->unfinished == 0) progress_->listener->on_done(usage);
}

Delta Choice::delta_of(const ReplyText& piece) {
  Delta delta{.choice = index_, .logprobs = std::exchange(prompt_logprobs_, {})};
  if (parser_) {
    delta.events = parser_->push(piece.reasoning, piece.answer);
  } else {
    delta.events = {{EventKind::reasoning, piece.reasoning},
                    {EventKind::content, std::exchange(echo_, {}) + piece.answer}};
  }
  return delta;
}

void Choice::finish_calls(Delta& delta) {
  const bool complete = delta.stop == StopReason::end;
  std::ranges::move(
      parser_->finish(complete ? CallParser::Ending::complete : CallParser::Ending::cut_short),
      std::back_inserter(delta.events));
  // Clients run a finished call, and some first drop the part of it that is open.
  const bool is_open = parser_->has_unfinished_call() && parser_->calls() <= most_calls_;
  if (is_open && !is_cut_short(*delta.stop)) {
    delta.stop = StopReason::length;
    delta.stop_string.clear();
  } else if (complete && parser_->calls() != 0) {
    delta.stop = StopReason::tool_calls;
  }
}

void Choice::check_call() {
  const Tool* tool = std::exchange(strict_tool_, nullptr);
  if (tool == nullptr || !failure_.empty()) return;
  const std::string miss = find_miss(std::exchange(arguments_, {}), tool->parameters);
  if (!miss.empty()) failure_ = fmt::format("in the call of \"{}\", {}", tool->name, miss);
}

void Choice::pass_on(Delta delta) {
  std::erase_if(delta.events, [&](const ReplyEvent& event) {
    const bool of_call = event.kind == EventKind::call || event.kind == EventKind::arguments;
    return of_call ? event.index >= most_calls_ : event.text.empty();
  });
  for (const ReplyEvent& event : delta.events) {
    if (event.kind == EventKind::arguments && strict_tool_ != nullptr) arguments_ += event.text;
    if (event.kind != EventKind::call) continue;
    // A client may run a call as soon as the next one begins.
    check_call();
    const auto tool = std::ranges::find(progress_->tools, event.text, &Tool::name);
    if (tool != progress_->tools.end() && tool->strict) strict_tool_ = &*tool;
  }
  if (!failure_.empty()) return;
  if (delta.events.empty() && delta.logprobs.empty() && !delta.stop) return;
  progress_->listener->on_delta(std::move(delta));
}

}  // namespace tensai
