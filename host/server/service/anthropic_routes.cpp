#include "host/core/support/fail.hpp"
#include "host/server/protocols/messages_api.hpp"
#include "host/server/service/call.hpp"

namespace tensai {
namespace {

void answer_messages(const ModelCall& call) {
  const MessagesRequest request = read_messages_request(call.body, call.defaults());
  if (request.ends_with_assistant) {
    fail(
        "messages: the last one may be the assistant's only if it is text to continue, after "
        "another");
  }
  try {
    call.completer().start(request.completion, call.requester(),
                           make_messages_writer(request, call.served.id, call.responder));
  } catch (const ContextOverflow& overflow) {
    if (!overflow.tokens) {
      fail("prompt is too long: far over the maximum of {} tokens; shorten it, or raise -ctx",
           overflow.context - 1);
    }
    fail("prompt is too long: {} tokens > {} maximum; shorten it, or raise -ctx", *overflow.tokens,
         overflow.context - 1);
  }
}

void count_message_tokens(const ModelCall& call) {
  const size_t count = call.completer().count_tokens(
      read_messages_request(call.body, call.defaults()).completion, call.owner);
  call.responder->send({.body = fmt::format(R"({{"input_tokens":{}}})", count)});
}

}  // namespace

std::span<const Route> anthropic_routes() {
  static constexpr Route kRoutes[] = {
      {"POST", "/v1/messages", by_model<Role::generation, answer_messages>},
      {"POST", "/v1/messages/count_tokens", by_model<Role::generation, count_message_tokens>},
  };
  return kRoutes;
}

}  // namespace tensai
