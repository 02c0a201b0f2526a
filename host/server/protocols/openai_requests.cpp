#include "host/server/protocols/openai_requests.hpp"

#include <charconv>
#include <limits>
#include <set>

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/content_parts.hpp"
#include "host/server/protocols/custom_tools.hpp"
#include "host/server/protocols/picture_parts.hpp"
#include "host/server/protocols/unsupported_fields.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/jinja/json_reader.hpp"
#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

constexpr size_t kMostChoices = 128;
constexpr size_t kMostBiases = 65536;
constexpr size_t kMostStops = 64;
constexpr size_t kMostStopBytes = 1024;
constexpr size_t kMostTopLogprobs = 20;
constexpr int64_t kLargestInteger = std::numeric_limits<int64_t>::max();

SamplingOptions read_sampling(const Field& body, SamplingOptions options) {
  const auto check = [&](const Field& field) {
    try {
      validate(options);
    } catch (const Error& error) {
      refuse({.param = field.path()}, "{}", error.what());
    }
  };
  const auto take = [&](std::string_view key, float& into) {
    if (const Field field = body[key]) {
      into = field.number();
      check(field);
    }
  };
  take("temperature", options.temperature);
  take("top_p", options.top_p);
  take("min_p", options.min_p);
  take("frequency_penalty", options.frequency);
  take("presence_penalty", options.presence);
  take("repeat_penalty", options.repeat);
  take("repetition_penalty", options.repeat);
  if (const Field top_k = body["top_k"]) {
    options.top_k = std::max(0, static_cast<int>(top_k.integer(-1, INT32_MAX)));
  }
  if (const Field window = body["repeat_last_n"]) {
    options.repeat_last = static_cast<int>(window.integer(-1, INT32_MAX));
  }
  if (const Field seed = body["seed"]) options.seed = seed.integer(INT64_MIN, kLargestInteger);

  const Field biases = body["logit_bias"];
  for (const std::string& key : biases.keys(kMostBiases)) {
    Token token = -1;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, token).ptr != end || token < 0) {
      refuse({.param = "logit_bias"}, "logit_bias: expected token ids as keys, found '{:.40}'",
             key);
    }
    options.bias[token] = biases[key].number();
  }
  check(biases);
  return options;
}

Completion read_common(const Field& body, const ReplyOptions& reply) {
  Completion completion =
      read_reply_fields(body, reply, {"n_predict", "max_tokens", "max_completion_tokens"}, "stop");
  if (const Field count = body["n"]) completion.choices = count.integer(1, kMostChoices);
  return completion;
}

std::optional<Grammar> read_response_format(const Field& body) {
  const Field format = body["response_format"];
  return read_format(body, format, format["schema"] ? format : format["json_schema"]);
}

// Of a tool, a call, or a choice of tool.
bool is_custom(const Field& item) { return item["type"].text_or("") == "custom"; }
Field details_of(const Field& item) { return item[is_custom(item) ? "custom" : "function"]; }

jinja::Dict as_function(jinja::Dict item, jinja::Dict function) {
  return with(with(std::move(item), "type", jinja::Text("function")), "function",
              std::move(function));
}

// Adds it to the completion, and returns it as the template is shown it.
jinja::Value read_tool(const Field& item, Completion& completion) {
  const Field details = details_of(item);
  const std::string name = details["name"].text();
  if (!is_custom(item)) {
    const Field parameters = details["parameters"];
    completion.tools.push_back(
        {name, parameters ? parameters.json() : "{}", details["strict"].flag()});
    return item.value();
  }
  const ChatTool tool = custom_tool(name, details["description"].text_or(""),
                                    details["format"]["grammar"]["definition"]);
  completion.tools.push_back({name, tool.parameters});
  completion.custom_tools.insert(name);
  jinja::Dict function = with({}, "name", jinja::Text(name));
  function.set("description", jinja::Text(tool.description));
  function.set("parameters", jinja::read_json(tool.parameters, jinja::Source::kRequest));
  return as_function({}, std::move(function));
}

// Returns those that the template is shown.
std::vector<jinja::Value> read_tools(const Field& body, Completion& completion) {
  Field choice = body["tool_choice"];
  std::optional<std::set<std::string>> allowed;
  if (choice.value().is_dict() && choice["allowed_tools"]) {
    allowed.emplace();
    for (const Field& tool : choice["allowed_tools"]["tools"].items(kMostTools)) {
      allowed->insert(details_of(tool)["name"].text());
    }
    choice = choice["allowed_tools"]["mode"];
  }
  std::vector<jinja::Value> shown;
  if (const Field old = body["functions"]; old.value().truthy()) {
    old.reject("nothing: send them as tools");
  }
  for (const Field& item : body["tools"].items(kMostTools)) {
    if (item["type"].text_or("function") != "function" && !is_custom(item)) {
      item["type"].reject("function or custom");
    }
    if (allowed && !allowed->contains(details_of(item)["name"].text())) continue;
    shown.push_back(read_tool(item, completion));
  }
  completion.calls.parallel = body["parallel_tool_calls"].flag(true);

  if (choice.value().is_dict()) completion.calls.name = details_of(choice)["name"].text();
  const std::string mode = !choice ? "auto" : completion.calls.name ? "required" : choice.text();
  if (mode == "none") {
    completion.tools.clear();
    shown.clear();
  } else if (mode == "required") {
    if (completion.tools.empty()) body["tools"].reject("at least one tool, for this tool_choice");
    completion.must_call = true;
  } else if (mode != "auto") {
    choice.reject("auto, none, required or an object that names a function");
  }
  return shown;
}

// A picture's bytes go to `pictures`.
jinja::Value as_known_part(const Field& part, bool takes_pictures,
                           std::vector<PictureFile>& pictures) {
  if (type_of_part(part) == "text") return part.value();
  const Content content = ContentReader{takes_pictures && is_picture_part(part)}.part(part);
  if (content.pictures.empty())
    return with(with({}, "type", jinja::Text("text")), "text", jinja::Text(content.text));
  pictures.push_back(content.pictures.front().file);
  return with({}, "type", jinja::Text("image"));
}

jinja::Value as_function_call(const Field& call) {
  if (!is_custom(call)) return call.value();
  const Field details = details_of(call);
  return as_function(without(call.value().dict(), "custom"),
                     with(with({}, "name", jinja::Text(details["name"].text())), "arguments",
                          jinja::Text(custom_arguments(details["input"]))));
}

// With nothing but what templates know: parts that are text or pictures, and calls of functions.
jinja::Value read_message(const Field& message, bool is_last, const ContentReader& reader,
                          std::vector<PictureFile>& pictures) {
  jinja::Value plain = message.value();
  const auto convert = [&](const char* key, auto convert_item) {
    if (!message[key].value().is_list()) return;
    std::vector<jinja::Value> items;
    for (const Field& item : message[key].items(SIZE_MAX)) items.push_back(convert_item(item));
    plain = with(plain.dict(), key, std::move(items));
  };
  convert("content", [&](const Field& part) {
    if (is_last && message["role"].text() == "user") reader.refuse_unseen(part);
    return as_known_part(part, reader.takes_pictures, pictures);
  });
  convert("tool_calls", as_function_call);
  return plain;
}

// Takes the last message out of the chat, as the start of the answer.
void read_continuation(const Field& body, std::vector<Field>& messages, Completion& completion) {
  const Field wish = body["continue_final_message"];
  if (!wish.flag()) return;
  if (messages.size() < 2 || messages.back()["role"].text() != "assistant" ||
      messages.back()["tool_calls"].value().truthy() || completion.format || completion.must_call) {
    wish.reject("false, unless the last message is the assistant's text and the answer is free");
  }
  if (const Field text = messages.back()["content"])
    completion.answer_start = ContentReader().parts(text).text;
  messages.pop_back();
}

// What the template is shown: the server's defaults where the request is silent, and no tools
// unless they may be called.
ChatRequest read_chat(const Field& body, const ChatOptions& defaults, const ContentReader& reader,
                      Completion& completion) {
  jinja::Dict shown = without(body.value().dict(), "tools");
  if (auto tools = read_tools(body, completion); !tools.empty())
    shown.set("tools", std::move(tools));
  if (body["continue_final_message"].flag()) shown.set("add_generation_prompt", true);
  const Field extras = body["chat_template_kwargs"];
  if (defaults.think && !extras["enable_thinking"] &&
      body["reasoning_effort"].text_or("") != "none") {
    shown.set("chat_template_kwargs", with(extras ? extras.value().dict() : jinja::Dict(),
                                           "enable_thinking", *defaults.think));
  }
  if (!body["messages"]) body["messages"].reject("a list");
  std::vector<Field> messages = body["messages"].items(SIZE_MAX);
  read_continuation(body, messages, completion);
  const std::string role = messages.empty() ? "system" : messages.front()["role"].text();
  std::vector<jinja::Value> all;
  if (!defaults.system.empty() && role != "system" && role != "developer") {
    all.emplace_back(
        with(with({}, "role", jinja::Text("system")), "content", jinja::Text(defaults.system)));
  }
  std::vector<PictureFile> pictures;
  for (const Field& message : messages)
    all.push_back(read_message(message, &message == &messages.back(), reader, pictures));
  shown.set("messages", std::move(all));
  return ChatRequest::parse(jinja::to_json(shown).view(), std::move(pictures));
}

}  // namespace

Completion read_chat_completion(const Field& body, const RequestDefaults& defaults) {
  Completion completion = read_common(body, defaults.reply);
  completion.reply.top_logprobs = read_top_logprobs(body);
  completion.format = read_response_format(body);
  completion.chat = read_chat(body, defaults.chat, {defaults.takes_pictures}, completion);
  return completion;
}

Completion read_text_completion(const Field& body, const RequestDefaults& defaults) {
  Completion completion = read_common(body, defaults.reply);
  completion.prompts = read_inputs(body["prompt"], kMostChoices / completion.choices);
  completion.echo = body["echo"].flag();
  // Clients that score a prompt ask for one token, and drop the last entry whatever it is.
  completion.reply.scores_end_token = completion.echo;
  if (const Field top = body["logprobs"]) {
    completion.reply.top_logprobs = top.integer(0, kMostTopLogprobs);
  }
  if (const Field suffix = body["suffix"]; suffix && !suffix.text().empty()) {
    const auto is_text = [](const TextOrTokens& prompt) { return prompt.index() == 0; };
    if (completion.echo || !std::ranges::all_of(completion.prompts, is_text)) {
      suffix.reject("nothing beside echo or a prompt of token ids");
    }
    completion.suffix = suffix.text();
  }
  if (const Field best = body["best_of"];
      best && std::cmp_greater(best.integer(1, kMostChoices), completion.choices)) {
    best.reject("no more than n, since choices are not ranked");
  }
  completion.format = read_response_format(body);
  return completion;
}

Completion read_infill(const Field& body, const RequestDefaults& defaults) {
  Completion completion = read_common(body, defaults.reply);
  if (completion.choices != 1) body["n"].reject("1");
  std::string prefix;
  for (const Field& file : body["input_extra"].items(SIZE_MAX))
    prefix += file["text"].text() + '\n';
  completion.prompts = {prefix + body["input_prefix"].text_or("") + body["prompt"].text_or("")};
  completion.suffix = body["input_suffix"].text_or("");
  completion.format = read_response_format(body);
  return completion;
}

Completion read_reply_fields(const Field& body, ReplyOptions reply,
                             std::initializer_list<const char*> limit_keys, const char* stop_key) {
  refuse_unsupported_fields(body);
  reply.sampling = read_sampling(body, reply.sampling);
  if (const Field least = body["min_tokens"]) reply.min_tokens = least.integer(0, kLargestInteger);
  if (body["ignore_eos"].flag()) reply.min_tokens = SIZE_MAX;
  for (const char* key : limit_keys) {
    // -1 is no limit, and becomes the largest size.
    if (const Field most = body[key]) reply.max_tokens = most.integer(-1, kLargestInteger);
  }
  for (const Field& field : body[stop_key].one_or_more(kMostStops)) {
    std::string stop = field.text();
    if (stop.size() > kMostStopBytes) field.reject(fmt::format("at most {} bytes", kMostStopBytes));
    if (!stop.empty()) reply.stop.push_back(std::move(stop));
  }
  return {.reply = std::move(reply)};
}

std::optional<size_t> read_top_logprobs(const Field& body) {
  if (!body["logprobs"].flag()) return std::nullopt;
  const Field top = body["top_logprobs"];
  return top ? top.integer(0, kMostTopLogprobs) : 0;
}

std::optional<Grammar> read_format(const Field& body, const Field& format, const Field& details) {
  const std::string type = format ? format["type"].text() : "text";
  const Field own_schema = body["json_schema"];
  if (const Field grammar = body["grammar"]; grammar.value().truthy()) {
    if (own_schema || type != "text") grammar.reject("nothing beside a format for the answer");
    return Grammar::from_gbnf(grammar.text());
  }
  if (own_schema) {
    if (details["schema"]) own_schema.reject("nothing beside another schema");
    return Grammar::from_schema(own_schema.json(), {own_schema.path()});
  }
  if (type == "text") return std::nullopt;
  if (type == "json_object" && !details["schema"]) return Grammar::json_object();
  if (type != "json_schema" && type != "json_object")
    format["type"].reject("text, json_object or json_schema");
  const Field schema = details["schema"];
  return Grammar::from_schema(schema.json(), {schema.path(), details["strict"].flag()});
}

std::vector<TextOrTokens> read_inputs(const Field& field, size_t most) {
  if (!field.value().is_text() && !(field.value().is_list() && field.value().truthy())) {
    field.reject("a string, or a list that is not empty");
  }
  if (field.value().is_list() && field.value().list().items()[0].is_number()) {
    return {field.tokens()};
  }
  std::vector<TextOrTokens> inputs;
  for (const Field& item : field.one_or_more(most)) {
    inputs.push_back(item.value().is_text() ? TextOrTokens(item.text()) : item.tokens());
  }
  return inputs;
}

}  // namespace tensai
