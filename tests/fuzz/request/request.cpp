// A POST's path, a newline and its body, answered by the routes from tiny models with no socket.
#include <future>
#include <nlohmann/json.hpp>

#include "host/server/service/serve.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/files.hpp"

namespace tensai::fuzz {
namespace {

// No store is named, so it knows no other model and can download none.
SiteOptions tiny_models() {
  const auto fixture = [](const char* name) {
    return test::source_path(text("fixtures/families/", name));
  };
  LibraryOptions options{.models = {fixture("llama")}, .hub = {.offline = true}};
  options.model = {.plugin_folders = {TENSAI_PLUGIN_FOLDER},
                   .plan = {.precision = Precision::native, .context = 640},
                   .engine = {.threads = 1, .state_bytes = 16 << 20}};
  options.generation.chat_template = {"tools.jinja",
                                      {test::read_file(test::source_path("serve/tools.jinja"))}};
  options.generation.defaults.reply.sampling.seed = 1;
  options.generation.defaults.reply.max_tokens = 3;
  options.generation.batch.parallel = 4;
  options.queue = 8;
  options.embed_model = fixture("bert");
  options.rerank_model = fixture("bert-scores");
  options.embed.truncate = true;
  options.model.runtime = make_runtime(options.model);
  return {.library = options, .embeds_token_ids = true};
}

// Keeps what it is sent, and hangs up on a request that takes many steps.
struct Client final : Responder {
  static constexpr size_t kPatience = 80;

  void send(HttpResponse given) override {
    if (!done && !hung_up) response = std::move(given);
    done = true;
  }
  void begin_events(std::string_view content_type, Heartbeat heartbeat) override {
    has_lines = content_type != kEventStream;
    beat = std::move(heartbeat);
  }
  void write(std::string_view more) override {
    if (!done && !hung_up) events += more;
  }
  void end() override { done = true; }
  bool hold(size_t /*bytes*/) override { return true; }
  bool closed() const override {
    hung_up |= !done && ++polls > kPatience;
    return done || hung_up;
  }

  std::optional<HttpResponse> response;
  Heartbeat beat;
  std::string events;
  bool has_lines = false;
  bool done = false;
  mutable bool hung_up = false;
  mutable size_t polls = 0;
};

// Returns once the routes have let go of the client.
Client post(const HttpRequest& request) {
  static Routes routes({}, tiny_models(), {});
  Client client;
  Headers headers;
  if (auto response = routes.screen(request, headers)) {
    client.send(std::move(*response));
    return client;
  }
  const auto released = std::make_shared<std::promise<void>>();
  routes.handle(request, {&client, [released](Responder*) { released->set_value(); }});
  released->get_future().wait();
  return client;
}

void check_events(std::string_view rest, bool whole) {
  std::string_view data;
  while (!rest.empty()) {
    const size_t end = rest.find("\n\n");
    require(end != std::string_view::npos, "an event ends with an empty line");
    data = rest.substr(0, end);
    rest.remove_prefix(end + 2);
    if (data.starts_with("event: ")) data.remove_prefix(data.find('\n') + 1);
    require(data.starts_with("data: ") && data.find_first_of("\r\n") == std::string_view::npos,
            "an event has one line of data");
    data.remove_prefix(std::size("data:"));
    require(data == "[DONE]" || nlohmann::json::accept(data), "an event's data is JSON");
  }
  const bool ends_well = data == "[DONE]" || data == R"({"type":"message_stop"})" ||
                         data.starts_with(R"({"type":"response.completed")") ||
                         data.starts_with(R"({"type":"response.incomplete")");
  require(!whole || ends_well, "a stream ends with its protocol's last event, and no error");
}

void check_lines(std::string_view rest, bool whole) {
  nlohmann::json line;
  while (!rest.empty()) {
    const size_t end = rest.find('\n');
    line = nlohmann::json::parse(rest.substr(0, end), nullptr, false);
    require(end != std::string_view::npos && line.is_object(), "a line is a JSON object");
    rest.remove_prefix(end + 1);
  }
  require(!whole || line["done"] == true, "the last line says that it is, and is no error");
}

}  // namespace

std::vector<std::string> seeds() {
  return {
      R"(/api/chat
{"model":"llama:latest","messages":[{"role":"system","content":"s"},{"role":"user","content":"a",
"images":["YQ=="]},{"role":"assistant","thinking":"t","tool_calls":[{"function":{"name":"f",
"arguments":{"x":1}}}]},{"role":"tool","tool_name":"f","content":"b"}],"tools":[{"function":{"name":
"f","parameters":{"type":"object"}}}],"think":"low","keep_alive":"1h2.5m3s","logprobs":true,
"options":{"seed":1,"num_predict":5,"stop":["x"],"top_k":3,"num_ctx":9}})",
      R"(/api/generate
{"prompt":"a","system":"s","context":[5,6],"format":{"enum":["a",1]},"think":false,"stream":false,
"options":{"seed":2,"num_predict":-2},"keep_alive":-1})",
      R"(/api/generate
{"prompt":"a","raw":true,"format":"json","options":{"temperature":0}})",
      R"(/api/generate
{"model":"llama","keep_alive":"90"})",
      R"(/api/embed
{"model":"bert","input":["a","日本"],"dimensions":3,"truncate":false})",
      R"(/api/embeddings
{"model":"bert","prompt":"a"})",
      R"(/api/show
{"name":"llama"})",
      R"(/v1/chat/completions
{"model":"llama","messages":[{"role":"developer","content":[{"type":"text","text":"é"}]},
{"role":"user","content":"a"}],"n":2,"seed":1,"temperature":0.5,"top_p":0.9,"top_k":4,"min_p":0.1,
"frequency_penalty":1,"presence_penalty":1,"repeat_penalty":1.1,"repeat_last_n":8,"stop":["x"],
"logit_bias":{"33":5},"logprobs":true,"top_logprobs":2,"max_completion_tokens":4,"stream":true,
"stream_options":{"include_usage":true},"reasoning_effort":"low",
"chat_template_kwargs":{"enable_thinking":false}})",
      R"(/v1/chat/completions
{"messages":[{"role":"user","content":"a"},{"role":"assistant","reasoning":"r","tool_calls":[
{"id":"1","function":{"name":"f","arguments":"{}"}}]},{"role":"tool","tool_call_id":"1",
"content":"b"}],"tools":[{"type":"function","function":{"name":"f","strict":true,"parameters":{
"type":"object"}}}],"tool_choice":"required","parallel_tool_calls":false,"max_tokens":70})",
      R"(/v1/completions
{"prompt":["a",[1,2]],"echo":true,"best_of":1,"suffix":"","max_tokens":9,"response_format":{
"type":"json_schema","json_schema":{"strict":true,"schema":{"enum":["a",1]}}}})",
      R"(/v1/completions
{"prompt":[5,299],"logprobs":2,"stream":true,"response_format":{"type":"json_object"}})",
      R"(/v1/messages
{"system":[{"type":"text","text":"s"}],"messages":[{"role":"user","content":"a"},{"role":
"assistant","content":[{"type":"thinking","thinking":"t"},{"type":"tool_use","id":"1","name":"f",
"input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","is_error":true,
"content":"b"}]}],"tools":[{"name":"f","input_schema":{"properties":{}}}],"tool_choice":{"type":
"tool","name":"f"},"thinking":{"type":"enabled","budget_tokens":1},"max_tokens":60,"stream":true})",
      R"(/v1/messages
{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}],
"stop_sequences":["x"],"output_config":{"effort":"low"}})",
      R"(/v1/messages/count_tokens
{"messages":[{"role":"user","content":"a"}],"output_format":{"type":"json_schema","schema":{}}})",
      R"(/v1/responses
{"instructions":"s","input":[{"role":"user","content":[{"type":"input_text","text":"a"}]},{"type":
"custom_tool_call","call_id":"1","name":"c","input":"i"},{"type":"custom_tool_call_output",
"call_id":"1","output":"o"}],"tools":[{"type":"custom","name":"c","format":{"definition":"d"}}],
"tool_choice":{"type":"custom","name":"c"},"max_output_tokens":60,"metadata":{"k":[1.5,null]},
"stream":true})",
      R"(/v1/responses
{"input":"a","text":{"format":{"type":"text"}},"reasoning":{"effort":"none"},"tools":[{"type":
"namespace","name":"n","tools":[{"type":"function","name":"f","parameters":{}}]}],"tool_choice":{
"type":"allowed_tools","mode":"required","tools":[{"name":"n"}]}})",
      R"(/v1/responses/input_tokens
{"input":[{"type":"additional_tools","tools":[]},{"type":"reasoning","summary":"r"},{"type":
"function_call","call_id":"1","namespace":"n","name":"f","arguments":"{"},{"type":
"function_call_output","call_id":"1","output":"o"}]})",
      R"(/v1/systemone
{"state":{"a":1},"rotate":true,"questions":{"a":{"type":"noul","instructions":"?","criteria":{
"true":"t"}},"b":{"type":"score","instructions":[1],"criteria":["x","y"]}}})",
      R"(/v1/systemone
{"questions":{"c":{"type":"choice","instructions":"?","criteria":{"x":"d","y":null}}}})",
      R"(/v1/embeddings
{"model":"bert","input":["日本",[1,2]],"dimensions":3,"encoding_format":"base64"})",
      R"(/v1/embeddings
{"input":"a b"})",
      R"(/v1/rerank
{"query":"a","documents":["b",{"text":"c"}],"top_n":1,"return_documents":true})",
      R"(/tokenize
{"model":"bert","content":"a[SEP]","parse_special":true})"};
}

void exercise(std::string_view input) {
  const size_t line = std::min(input.find('\n'), input.size());
  const Client client = post({.method = "POST",
                              .path = std::string(input.substr(0, line)),
                              .body = std::string(input.substr(line))});
  require(client.done || client.hung_up, "a request is answered");
  require(!client.beat || !client.response, "an answer is plain or a stream");
  if (client.beat) (client.has_lines ? check_lines : check_events)(client.events, !client.hung_up);
  if (!client.response) return;
  const std::string& body = client.response->body;
  require(nlohmann::json::accept(body), "a response is JSON");
  if (client.response->status >= 500) throw std::logic_error("bad input is a 4xx, not " + body);
  if (client.response->status != 200) throw Error(body);
}

}  // namespace tensai::fuzz
