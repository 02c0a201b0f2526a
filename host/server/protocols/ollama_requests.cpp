#include "host/server/protocols/ollama_requests.hpp"

#include <list>

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/picture_parts.hpp"
#include "host/server/protocols/transcript.hpp"

namespace tensai {
namespace {

std::optional<Grammar> read_ollama_format(const Field& format) {
  if (format.value().is_dict()) return Grammar::from_schema(format.json(), {format.path()});
  if (!format.value().truthy()) return std::nullopt;
  if (!format.value().is_text() || format.text() != "json") format.reject("\"json\" or a schema");
  return Grammar::json_object();
}

Completion read_options(const Field& body, ReplyOptions reply) {
  const Field options = body["options"];
  if (options["stop"]) reply.stop.clear();
  Completion completion = read_reply_fields(options, std::move(reply), {}, "stop");
  if (const Field most = options["num_predict"]) {
    const int64_t tokens = most.integer(INT64_MIN, INT64_MAX);
    completion.reply.max_tokens = tokens < 0 ? SIZE_MAX : tokens;
  }
  if (const Field seed = options["seed"]; seed && seed.number() == -1) {
    completion.reply.sampling.seed.reset();
  }
  completion.reply.top_logprobs = read_top_logprobs(body);
  completion.format = read_ollama_format(body["format"]);
  return completion;
}

// Pictures come before the text. Those of earlier messages can't be refused, since a client sends
// its whole history.
Content read_content(const Field& text, const Field& images, bool takes_pictures, bool is_last) {
  Content content;
  for (const Field& image : images.items(SIZE_MAX)) {
    if (takes_pictures) {
      content.pictures.push_back({0, bare_picture(image)});
    } else if (is_last) {
      images.reject("nothing, since this model takes no pictures");
    } else {
      content.append({"[image left out: only text can be shown]"}, "\n");
    }
  }
  content.append({text.text_or("")}, "\n");
  return content;
}

// Calls and results need have no ids here, but templates match them by those.
class OpenCalls {
 public:
  ChatCall add(const Field& call) {
    const Field function = call["function"];
    const Field arguments = function["arguments"];
    ChatCall read{call["id"].text_or(""), function["name"].text(),
                  arguments.value().is_dict() ? arguments.json() : arguments.text_or("{}")};
    // The same history must make the same prompt.
    if (read.id.empty()) read.id = fmt::format("call{:05}", count_);
    ++count_;
    calls_.emplace_back(read.id, read.name);
    return read;
  }

  std::string answer(const Field& message) {
    std::string id = message["tool_call_id"].text_or("");
    const std::string name = message["tool_name"].text_or("");
    auto found = std::ranges::find(calls_, id, &Call::first);
    if (found == calls_.end()) found = std::ranges::find(calls_, name, &Call::second);
    if (found == calls_.end()) found = calls_.begin();
    if (found == calls_.end()) return id;
    std::string answered = std::move(found->first);
    calls_.erase(found);
    return answered;
  }

  void clear() { calls_.clear(); }

 private:
  using Call = std::pair<std::string, std::string>;  // id and name

  std::list<Call> calls_;
  size_t count_ = 0;
};

void read_messages(const Field& list, bool takes_pictures, Transcript& transcript) {
  OpenCalls calls;
  const std::vector<Field> messages = list.items(SIZE_MAX);
  for (const Field& message : messages) {
    const Field role = message["role"];
    Content content = read_content(message["content"], message["images"], takes_pictures,
                                   &message == &messages.back());
    if (role.text() == "tool") {
      transcript.add_result(calls.answer(message), std::move(content));
      continue;
    }
    transcript.add_content(role, std::move(content));
    if (role.text() != "assistant") continue;
    transcript.add_reasoning(message["thinking"].text_or(""));
    calls.clear();
    for (const Field& call : message["tool_calls"].items(kMostTools)) {
      transcript.add_call(calls.add(call));
    }
  }
}

// `think` is a switch, or an effort.
void finish_chat(const Field& body, const Field& origin, ChatOptions options,
                 Transcript& transcript, Completion& completion) {
  std::string effort;
  if (const Field think = body["think"]) {
    if (think.value().is_text()) effort = think.text();
    options.think = think.value().is_text() ? effort != "none" : think.flag();
  }
  transcript.finish(completion, origin, options, effort == "max" ? "high" : effort);
}

}  // namespace

Completion read_ollama_chat(const Field& body, const RequestDefaults& defaults) {
  Completion completion = read_options(body, defaults.reply);
  Transcript transcript;
  for (const Field& tool : body["tools"].items(kMostTools)) {
    const Field function = tool["function"];
    const Field parameters = function["parameters"];
    transcript.add_tool(function, {function["name"].text(), function["description"].text_or(""),
                                   parameters ? parameters.json() : ""});
  }
  read_messages(body["messages"], defaults.takes_pictures, transcript);
  if (!completion.format) completion.answer_start = transcript.take_answer_start();
  finish_chat(body, body["messages"], defaults.chat, transcript, completion);
  return completion;
}

Completion read_ollama_generate(const Field& body, const RequestDefaults& defaults) {
  Completion completion = read_options(body, defaults.reply);
  const auto is_given = [&](const char* key) { return body[key].value().truthy(); };
  if (is_given("template")) {
    body["template"].reject("nothing, since Go templates are not run: send the whole text as raw");
  }
  if (body["raw"].flag() || is_given("suffix") || !defaults.has_template) {
    for (const char* key : {"images", "context", "system"}) {
      if (is_given(key)) body[key].reject("nothing, since no chat template makes this prompt");
    }
    completion.prompts = {body["prompt"].text()};
    if (is_given("suffix")) completion.suffix = body["suffix"].text();
    return completion;
  }
  Transcript transcript;
  transcript.add_instructions({body["system"].text_or("")});
  transcript.add_question(
      read_content(body["prompt"], body["images"], defaults.takes_pictures, true));
  finish_chat(body, body["prompt"], defaults.chat, transcript, completion);
  if (is_given("context")) completion.earlier_tokens = body["context"].tokens();
  completion.returns_tokens = true;
  return completion;
}

std::string read_model_name(const Field& body) {
  const std::string name = body["model"].text_or("");
  return name.empty() ? body["name"].text_or("") : name;
}

std::optional<KeepAlive> read_keep_alive(const Field& body) {
  const Field field = body["keep_alive"];
  if (!field) return std::nullopt;
  if (!field.value().is_text()) return keep_alive_of(field.number());
  const std::optional<KeepAlive> time = parse_keep_alive(field.text());
  if (!time) field.reject("seconds, or a time such as 10m or 1h30m");
  return time;
}

}  // namespace tensai
