// OpenAI's /v1/responses, without its stored state.
#pragma once

#include <map>

#include "host/server/http/http.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {

// What the client calls a tool. The model knows only functions with one name.
struct ToolIdentity {
  std::string space;  // empty outside a namespace
  std::string name;
  bool custom = false;    // see custom_tools.hpp
  bool searches = false;  // it is the client's search for further tools
};

struct ResponsesRequest {
  Completion completion;
  bool stream = false;
  std::map<std::string, ToolIdentity> tools;  // by the model's name
  jinja::Dict settings;                       // those that a response repeats
};

ResponsesRequest read_responses_request(const Field& body, const RequestDefaults& defaults);

std::shared_ptr<CompletionListener> make_responses_writer(const ResponsesRequest& request,
                                                          std::string model,
                                                          std::shared_ptr<Responder> responder);

}  // namespace tensai
