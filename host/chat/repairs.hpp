#pragma once

#include "host/chat/attempt.hpp"

namespace tensai {

// Renders a conversation as it is if the template accepts it. Otherwise rewrites it, using no
// repair that the template can do without. If none helps, throws the objection that remains.
MarkedText render_with_repairs(const Conversation& conversation, const RenderFunction& render);

}  // namespace tensai
