#pragma once

#include "host/text/chat/attempt.hpp"
#include "host/text/chat/chat_request.hpp"

namespace tensai {

// Rewrites the parts of messages that the template would drop or garble into the shape that it
// understands. The template is probed only about shapes that the conversation has, so a dialogue
// of the user's and the assistant's text costs no extra rendering.
void adapt_shapes(Conversation& conversation, const RenderFunction& render,
                  const SpellCalls& spell);

}  // namespace tensai
