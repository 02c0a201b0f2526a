#include <fmt/format.h>

#include "host/server/protocols/ollama_json.hpp"
#include "host/server/protocols/ollama_replies.hpp"
#include "host/server/protocols/reply_json.hpp"

namespace tensai {
namespace {

using Kind = ReplyEvent::Kind;

// What has come since the last line was written.
struct Piece {
  std::string content;
  std::string thinking;
  Json calls = Json::array();
  Json logprobs = Json::array();

  bool empty() const {
    return content.empty() && thinking.empty() && calls.empty() && logprobs.empty();
  }
};

Json line_of(const OllamaReply& reply, Piece piece) {
  Json line{{"model", reply.model}, {"created_at", timestamp(std::chrono::system_clock::now())}};
  if (reply.chat) line["message"]["role"] = "assistant";
  Json& holder = reply.chat ? line["message"] : line;
  holder[reply.chat ? "content" : "response"] = std::move(piece.content);
  if (!piece.thinking.empty()) holder["thinking"] = std::move(piece.thinking);
  if (!piece.calls.empty()) holder["tool_calls"] = std::move(piece.calls);
  if (!piece.logprobs.empty()) line["logprobs"] = std::move(piece.logprobs);
  line["done"] = false;
  return line;
}

Json last_line_of(const OllamaReply& reply, Piece piece, std::string_view reason) {
  Json line = line_of(reply, std::move(piece));
  line["done"] = true;
  line["done_reason"] = reason;
  return line;
}

class OllamaWriter final : public CompletionListener {
 public:
  OllamaWriter(OllamaReply options, Tokenizer tokenizer, std::shared_ptr<Responder> responder)
      : options_(std::move(options)),
        tokenizer_(std::move(tokenizer)),
        responder_(std::move(responder)) {}

  void on_accept(size_t /*choices*/, size_t /*prompt_tokens*/) override {
    if (options_.stream) begin_lines(*responder_);
  }

  void on_delta(Delta delta) override {
    if (!options_.stream && !responder_->hold(bytes_to_gather(delta))) return;
    for (ReplyEvent& event : delta.events) {
      if (event.kind == Kind::content) piece_.content += event.text;
      if (event.kind == Kind::reasoning) piece_.thinking += event.text;
      if (event.kind == Kind::arguments) call_.arguments += event.text;
      if (event.kind != Kind::call) continue;
      end_call();
      call_ = {make_call_id(), std::move(event.text)};
    }
    for (const Logprobs& position : delta.logprobs) {
      piece_.logprobs.push_back(logprobs_json(position, tokenizer_));
    }
    if (delta.stop) {
      is_cut_ = is_cut_short(*delta.stop);
      end_call();
    }
    if (options_.stream && !piece_.empty()) write(line_of(options_, std::exchange(piece_, {})));
  }

  void on_done(const Usage& usage) override {
    Json line = last_line_of(options_, std::move(piece_), is_cut_ ? "length" : "stop");
    if (!usage.tokens.empty()) line["context"] = usage.tokens;
    line.update({{"total_duration", nanoseconds(options_.watch.seconds())},
                 {"load_duration", nanoseconds(options_.load_seconds)},
                 {"prompt_eval_count", usage.prompt_tokens},
                 {"prompt_eval_cached_count", usage.cached_tokens},
                 {"prompt_eval_duration", nanoseconds(usage.prefill_seconds)},
                 {"eval_count", usage.completion_tokens},
                 {"eval_duration", nanoseconds(usage.decode_seconds)}});
    end({.body = dump(line)});
  }

  void on_error(std::string_view message) override { end(ollama_error_response({500}, message)); }

  bool wants_stop() const override { return responder_->closed(); }

 private:
  void write(const Json& line) const { responder_->write(dump(line) + '\n'); }

  void end(HttpResponse last) const { end_lines(*responder_, options_.stream, std::move(last)); }

  // Calls go out whole, and clients run any that they get. So one that was cut short is left out.
  void end_call() {
    const ChatCall call = std::exchange(call_, {});
    if (call.id.empty()) return;
    Json arguments = Json::parse(call.arguments, nullptr, false);
    if (!arguments.is_object()) {
      is_cut_ = true;
      return;
    }
    piece_.calls.push_back(
        {{"id", call.id},
         {"function", {{"index", calls_++}, {"name", call.name}, {"arguments", arguments}}}});
  }

  OllamaReply options_;
  Tokenizer tokenizer_;
  std::shared_ptr<Responder> responder_;
  Piece piece_;
  ChatCall call_;  // that is open, if it has an id
  size_t calls_ = 0;
  bool is_cut_ = false;
};

}  // namespace

HttpResponse ollama_error_response(const Fault& fault, std::string_view message) {
  HttpResponse response = error_response(fault, message);
  response.body = dump({{"error", message}});
  return response;
}

// Clients fail on an empty line, but not on spaces before an object.
void begin_lines(Responder& responder) {
  responder.begin_events("application/x-ndjson", [](Responder& to) { to.write(" "); });
}

void end_lines(Responder& responder, bool has_begun, HttpResponse last) {
  if (!has_begun) return responder.send(std::move(last));
  responder.write(last.body + '\n');
  responder.end();
}

std::shared_ptr<CompletionListener> make_ollama_writer(OllamaReply options,
                                                       const Tokenizer& tokenizer,
                                                       std::shared_ptr<Responder> responder) {
  return std::make_shared<OllamaWriter>(std::move(options), tokenizer, std::move(responder));
}

HttpResponse ollama_empty_response(const OllamaReply& reply, std::string_view reason) {
  return {.body = dump(last_line_of(reply, {}, reason))};
}

// Without the JSON library, which would widen each float to twice the digits.
HttpResponse ollama_embed_response(const OllamaReply& reply, std::span<const Embedding> vectors,
                                   size_t tokens) {
  std::string body = fmt::format(R"({{"model":{},"embeddings":[)", dump(reply.model));
  for (const Embedding& vector : vectors) {
    body += fmt::format("{}[{}]", &vector == vectors.data() ? "" : ",", fmt::join(vector, ","));
  }
  body += fmt::format(R"(],"total_duration":{},"load_duration":{},"prompt_eval_count":{}}})",
                      nanoseconds(reply.watch.seconds()), nanoseconds(reply.load_seconds), tokens);
  return {.body = std::move(body)};
}

}  // namespace tensai
