#include "host/server/protocols/messages_api.hpp"

#include "host/server/protocols/block_writer.hpp"
#include "host/server/protocols/transcript.hpp"

namespace tensai {
namespace {

void read_system(const Field& system, Transcript& transcript) {
  for (const Field& block : system.one_or_more(SIZE_MAX)) {
    const std::string text = block.value().is_text() ? block.text() : block["text"].text();
    // It changes with each request, which would make the rest of the prompt miss the cache.
    if (!text.starts_with("x-anthropic-billing-header:")) transcript.add_instructions({text});
  }
}

void read_result(const Field& block, const ContentReader& reader, Transcript& transcript) {
  Content result{block["is_error"].flag() ? "Error: " : ""};
  result.append(reader.result(block["content"]), "");
  transcript.add_result(block["tool_use_id"].text(), std::move(result));
}

void read_message(const Field& message, bool is_last, const ContentReader& reader,
                  Transcript& transcript) {
  const Field role = message["role"];
  const Field content = message["content"];
  if (!content.value().is_list()) {
    transcript.add_content(role, {content.text()});
    return;
  }
  const bool by_assistant = role.text() == "assistant";
  std::optional<Content> said;
  for (const Field& block : content.items(SIZE_MAX)) {
    const std::string type = type_of_part(block);
    if (type == "tool_result" && !by_assistant) {
      read_result(block, reader, transcript);
    } else if (type == "tool_use" && by_assistant) {
      transcript.add_call({block["id"].text(), block["name"].text(), block["input"].json()});
    } else if (type == "thinking" && by_assistant) {
      transcript.add_reasoning(block["thinking"].text());
    } else if (type != "redacted_thinking") {
      if (is_last) reader.refuse_unseen(block);
      (said ? *said : said.emplace()).append(reader.part(block), "\n");
    }
  }
  if (said) transcript.add_content(role, *std::move(said));
}

void read_tools(const Field& body, Transcript& transcript, Completion& completion) {
  const Field choice = body["tool_choice"];
  const std::string mode = choice ? choice["type"].text() : "auto";
  if (mode == "none") return;
  if (mode != "auto" && mode != "any" && mode != "tool") {
    choice["type"].reject("auto, any, tool or none");
  }
  completion.must_call = mode != "auto";
  if (mode == "tool") completion.calls.name = choice["name"].text();
  completion.calls.parallel = !choice["disable_parallel_tool_use"].flag();
  for (const Field& tool : body["tools"].items(kMostTools)) {
    // The others are defined by Anthropic, and come without a schema.
    if (tool["type"].text_or("custom") != "custom") continue;
    transcript.add_tool(
        tool, {tool["name"].text(), tool["description"].text_or(""), tool["input_schema"].json()});
  }
}

Json error_of(unsigned status, std::string_view message) {
  const char* type = status >= 500   ? "api_error"
                     : status == 401 ? "authentication_error"
                     : status == 403 ? "permission_error"
                     : status == 404 ? "not_found_error"
                     : status == 429 ? "rate_limit_error"
                                     : "invalid_request_error";
  return {{"type", "error"}, {"error", {{"type", type}, {"message", message}}}};
}

Json messages_usage(const Usage& usage) {
  return {{"input_tokens", usage.prompt_tokens - usage.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", usage.cached_tokens},
          {"output_tokens", usage.completion_tokens}};
}

Json input_of(const std::string& arguments) {
  Json input = arguments.empty() ? Json::object() : Json::parse(arguments, nullptr, false);
  return input.is_object() ? input : Json{{kInvalidArguments, arguments}};
}

const char* name_of(StopReason reason) {
  if (reason == StopReason::tool_calls) return "tool_use";
  if (reason == StopReason::stop_string) return "stop_sequence";
  if (reason == StopReason::full_context) return "model_context_window_exceeded";
  return reason == StopReason::length ? "max_tokens" : "end_turn";
}

class MessagesWriter final : public BlockWriter {
 public:
  MessagesWriter(const MessagesRequest& request, std::string model,
                 std::shared_ptr<Responder> responder)
      : BlockWriter(request.stream, request.shows_thinking, std::move(responder)),
        message_({{"id", "msg_" + make_call_id() + make_call_id()},
                  {"type", "message"},
                  {"role", "assistant"},
                  {"model", std::move(model)},
                  {"content", Json::array()},
                  {"stop_reason", nullptr},
                  {"stop_sequence", nullptr}}) {}

 private:
  static Json content_of(const Block& block) {
    if (block.kind == Kind::content) return {{"type", "text"}, {"text", block.text}};
    if (block.kind == Kind::reasoning) {
      return {{"type", "thinking"}, {"thinking", block.text}, {"signature", ""}};
    }
    return {{"type", "tool_use"},
            {"id", "toolu_" + block.id},
            {"name", block.name},
            {"input", input_of(block.text)}};
  }

  void begin(size_t prompt_tokens) override {
    message_["usage"] = messages_usage({prompt_tokens});
    emit("message_start", {{"message", message_}});
  }

  void beat() override { emit("ping", Json::object()); }

  void open(const Block& block) override {
    emit("content_block_start", {{"index", block.index}, {"content_block", content_of(block)}});
  }

  void extend(const Block& block, const std::string& text) override {
    const auto [type, key] = block.kind == Kind::content ? std::pair("text_delta", "text")
                             : block.kind == Kind::reasoning
                                 ? std::pair("thinking_delta", "thinking")
                                 : std::pair("input_json_delta", "partial_json");
    emit("content_block_delta", {{"index", block.index}, {"delta", {{"type", type}, {key, text}}}});
  }

  void close(const Block& block, bool /*cut_short*/) override {
    message_["content"].push_back(content_of(block));
    emit("content_block_stop", {{"index", block.index}});
  }

  Json finish(const Outcome& outcome, const Usage& usage) override {
    Json stop{{"stop_reason", name_of(outcome.reason)},
              {"stop_sequence", outcome.stop_string.empty() ? Json() : Json(outcome.stop_string)}};
    if (!outcome.schema_miss.empty()) stop["schema_error"] = outcome.schema_miss;
    message_.update(stop);
    message_["usage"] = messages_usage(usage);
    emit("message_delta", {{"delta", stop}, {"usage", message_["usage"]}});
    emit("message_stop", Json::object());
    return std::move(message_);
  }

  HttpResponse abandon(std::string_view message) override {
    emit("error", error_of(500, message));
    return messages_error_response({500}, message);
  }

  Json message_;
};

}  // namespace

MessagesRequest read_messages_request(const Field& body, const RequestDefaults& defaults) {
  MessagesRequest request{read_reply_fields(body, defaults.reply, {"max_tokens"}, "stop_sequences"),
                          body["stream"].flag()};
  Transcript transcript;
  read_system(body["system"], transcript);
  const std::vector<Field> messages = body["messages"].items(SIZE_MAX);
  if (messages.empty()) body["messages"].reject("at least one message");
  for (const Field& message : messages) {
    read_message(message, &message == &messages.back(), {defaults.takes_pictures}, transcript);
  }
  Completion& completion = request.completion;
  completion.answer_start = transcript.take_answer_start();
  request.ends_with_assistant = transcript.ends_with_assistant();
  read_tools(body, transcript, completion);

  // Clients that do not ask for thinking take the first block for the answer.
  const Field thinking = body["thinking"];
  request.shows_thinking =
      thinking ? thinking["type"].text() != "disabled" : defaults.chat.think.value_or(false);
  if (const Field budget = thinking["budget_tokens"]) {
    completion.reasoning_budget = budget.integer(0, INT64_MAX);
  }
  const Field output = body["output_config"];
  const Field format = output["format"] ? output["format"] : body["output_format"];
  completion.format = read_format(body, format, format);
  if (!completion.answer_start.empty() && (completion.format || completion.must_call)) {
    refuse({.param = "messages"},
           "messages: the assistant's last message cannot be continued under an output format or a "
           "tool_choice that forces a call");
  }
  transcript.finish(completion, body["messages"], {defaults.chat.system, request.shows_thinking},
                    output["effort"].text_or(""));
  return request;
}

std::shared_ptr<CompletionListener> make_messages_writer(const MessagesRequest& request,
                                                         std::string model,
                                                         std::shared_ptr<Responder> responder) {
  return std::make_shared<MessagesWriter>(request, std::move(model), std::move(responder));
}

HttpResponse messages_error_response(const Fault& fault, std::string_view message) {
  HttpResponse response = error_response(fault, message);
  response.body = dump(error_of(fault.status, message));
  return response;
}

}  // namespace tensai
