// Anthropic's /v1/messages.
#pragma once

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/openai_requests.hpp"

namespace tensai {

struct MessagesRequest {
  Completion completion;
  bool stream = false;
  bool shows_thinking = false;
  bool ends_with_assistant = false;  // and not with text to continue
};

MessagesRequest read_messages_request(const Field& body, const RequestDefaults& defaults);

std::shared_ptr<CompletionListener> make_messages_writer(const MessagesRequest& request,
                                                         std::string model,
                                                         std::shared_ptr<Responder> responder);

HttpResponse messages_error_response(const Fault& fault, std::string_view message);

}  // namespace tensai
