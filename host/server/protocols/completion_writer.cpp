#include <algorithm>
#include <cmath>
#include <ctime>
#include <utility>

#include "host/server/http/api_error.hpp"
#include "host/server/http/json.hpp"
#include "host/server/protocols/custom_tools.hpp"
#include "host/server/protocols/openai_replies.hpp"
#include "host/server/protocols/reply_json.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

using Kind = ReplyEvent::Kind;

std::string joined(const Delta& delta, Kind kind) {
  std::string text;
  for (const ReplyEvent& event : delta.events) {
    if (event.kind == kind) text += event.text;
  }
  return text;
}

Json finish_reason(const Delta& delta) {
  if (!delta.stop) return nullptr;
  if (delta.stop == StopReason::tool_calls) return "tool_calls";
  return is_cut_short(*delta.stop) ? "length" : "stop";
}

Json completion_usage(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.completion_tokens},
          {"total_tokens", usage.prompt_tokens + usage.completion_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}}};
}

// A plain response is the stream's deltas joined, and written by the same code.
class CompletionWriter final : public CompletionListener {
 public:
  CompletionWriter(WriterOptions options, Tokenizer tokenizer, std::shared_ptr<Responder> responder)
      : options_(std::move(options)),
        tokenizer_(std::move(tokenizer)),
        responder_(std::move(responder)),
        id_((options_.chat ? "chatcmpl-" : "cmpl-") + make_call_id() + make_call_id()) {}

  void on_accept(size_t choices, size_t /*prompt_tokens*/) override {
    for (size_t index = 0; index < choices; ++index) whole_.push_back({index});
    offsets_.resize(choices);
    custom_calls_.resize(choices);
    if (!options_.stream) return;
    responder_->begin_events(kEventStream, [](Responder& to) { to.write(": waiting\n\n"); });
    for (size_t index = 0; options_.chat && index < choices; ++index) {
      Json choice = choice_of({index});
      choice["delta"] = {{"role", "assistant"}, {"content", ""}};
      write_event(envelope(Json::array({choice})));
    }
  }

  void on_delta(Delta delta) override {
    if (!options_.custom_tools.empty()) unwrap_custom_calls(delta);
    if (options_.stream) {
      write_event(envelope(Json::array({choice_of(delta)})));
      return;
    }
    if (!responder_->hold(bytes_to_gather(delta))) return;
    Delta& whole = whole_[delta.choice];
    std::ranges::move(delta.events, std::back_inserter(whole.events));
    std::ranges::move(delta.logprobs, std::back_inserter(whole.logprobs));
    whole.stop = delta.stop;
    whole.schema_miss = std::move(delta.schema_miss);
  }

  void on_done(const Usage& usage) override {
    if (responder_->closed()) return;
    Json choices = Json::array();
    for (const Delta& whole : whole_) {
      if (!options_.stream) choices.push_back(choice_of(whole));
    }
    Json last = envelope(std::move(choices));
    last["usage"] = completion_usage(usage);
    if (!options_.stream) {
      responder_->send({.body = dump(last)});
      return;
    }
    if (options_.stream_usage) write_event(last);
    responder_->write("data: [DONE]\n\n");
    responder_->end();
  }

  void on_error(std::string_view message) override {
    HttpResponse response = error_response({500}, message);
    if (!options_.stream) {
      responder_->send(std::move(response));
      return;
    }
    responder_->write("data: " + response.body + "\n\n");
    responder_->end();
  }

  bool wants_stop() const override { return responder_->closed(); }

 private:
  struct CustomCall {
    ReplyEvent start;
    std::string arguments;
  };

  void write_event(const Json& data) const { responder_->write("data: " + dump(data) + "\n\n"); }

  // Holds each back until it ends, since only then can its text be taken out of its arguments.
  void unwrap_custom_calls(Delta& delta) {
    std::optional<CustomCall>& held = custom_calls_[delta.choice];
    const auto release = [&] {
      if (!held) return;
      delta.events.push_back(held->start);
      delta.events.push_back({Kind::arguments, custom_input(held->arguments), held->start.index});
      held.reset();
    };
    for (ReplyEvent& event : std::exchange(delta.events, {})) {
      if (event.kind == Kind::call) release();
      if (event.kind == Kind::call && options_.custom_tools.contains(event.text)) {
        held = {std::move(event)};
      } else if (event.kind == Kind::arguments && held) {
        held->arguments += event.text;
      } else {
        delta.events.push_back(std::move(event));
      }
    }
    if (delta.stop) release();
  }

  Json envelope(Json choices) const {
    const char* object = !options_.chat    ? "text_completion"
                         : options_.stream ? "chat.completion.chunk"
                                           : "chat.completion";
    Json whole{{"id", id_}, {"object", object}, {"created", created_}, {"model", options_.model}};
    if (options_.repeats_content && !choices.empty()) {
      whole["content"] = choices[0]["text"];
      whole["stop"] = !choices[0]["finish_reason"].is_null();
    }
    whole["choices"] = std::move(choices);
    return whole;
  }

  Json choice_of(const Delta& delta) {
    Json choice{{"index", delta.choice}};
    if (options_.chat) {
      choice[options_.stream ? "delta" : "message"] = message_of(delta);
    } else {
      choice["text"] = joined(delta, Kind::content);
    }
    const bool has_logprobs = options_.stream ? !delta.logprobs.empty() : options_.logprobs;
    choice["logprobs"] = !has_logprobs   ? Json()
                         : options_.chat ? chat_logprobs(delta)
                                         : text_logprobs(delta);
    choice["finish_reason"] = finish_reason(delta);
    if (!delta.schema_miss.empty()) choice["schema_error"] = delta.schema_miss;
    return choice;
  }

  Json message_of(const Delta& delta) const {
    Json message = Json::object();
    const Json calls = calls_of(delta);
    if (!options_.stream) {
      message = {{"role", "assistant"}, {"content", calls.empty() ? Json("") : Json()}};
    }
    if (auto text = joined(delta, Kind::content); !text.empty()) message["content"] = text;
    if (auto text = joined(delta, Kind::reasoning); !text.empty()) {
      message["reasoning_content"] = text;
    }
    if (!calls.empty()) message["tool_calls"] = calls;
    return message;
  }

  // A call's id, type and name come once, since clients join whatever is repeated.
  Json calls_of(const Delta& delta) const {
    Json calls = Json::array();
    bool is_custom = false;
    for (const ReplyEvent& event : delta.events) {
      if (event.kind != Kind::call && event.kind != Kind::arguments) continue;
      if (event.kind == Kind::call) is_custom = options_.custom_tools.contains(event.text);
      const char* type = is_custom ? "custom" : "function";
      const char* key = is_custom ? "input" : "arguments";
      if (event.kind == Kind::call) {
        calls.push_back(
            {{"id", make_call_id()}, {"type", type}, {type, {{"name", event.text}, {key, ""}}}});
      } else {
        if (calls.empty()) calls.push_back({{type, {{key, ""}}}});
        calls.back()[type][key].get_ref<std::string&>() += event.text;
      }
      if (options_.stream) calls.back()["index"] = event.index;
    }
    return calls;
  }

  Json chat_logprobs(const Delta& delta) const {
    Json content = Json::array();
    for (const Logprobs& position : delta.logprobs) {
      content.push_back(logprobs_json(position, tokenizer_));
    }
    return {{"content", std::move(content)}};
  }

  Json text_logprobs(const Delta& delta) {
    Json tokens = Json::array();
    Json values = Json::array();
    Json tops = Json::array();
    Json offsets = Json::array();
    for (const Logprobs& position : delta.logprobs) {
      const std::string_view piece = tokenizer_.piece(position.chosen.token);
      tokens.push_back(piece);
      const bool is_scored = !std::isnan(position.chosen.value);
      values.push_back(is_scored ? Json(finite(position.chosen)) : Json());
      Json& top = tops.emplace_back(is_scored ? Json::object() : Json());
      for (const Logprob& other : position.top) top[tokenizer_.piece(other.token)] = finite(other);
      offsets.push_back(offsets_[delta.choice]);
      offsets_[delta.choice] +=
          piece.size() - std::ranges::count_if(piece, unicode::is_continuation);
    }
    return {{"tokens", tokens},
            {"token_logprobs", values},
            {"top_logprobs", tops},
            {"text_offset", offsets}};
  }

  WriterOptions options_;
  Tokenizer tokenizer_;
  std::shared_ptr<Responder> responder_;
  std::string id_;
  int64_t created_ = std::time(nullptr);
  std::vector<Delta> whole_;                             // of each choice, unless streamed
  std::vector<size_t> offsets_;                          // the characters in each choice so far
  std::vector<std::optional<CustomCall>> custom_calls_;  // each choice's open one
};

}  // namespace

std::shared_ptr<CompletionListener> make_completion_writer(WriterOptions options,
                                                           const Tokenizer& tokenizer,
                                                           std::shared_ptr<Responder> responder) {
  return std::make_shared<CompletionWriter>(std::move(options), tokenizer, std::move(responder));
}

}  // namespace tensai
