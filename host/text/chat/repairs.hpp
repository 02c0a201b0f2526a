#pragma once

#include "host/text/chat/attempt.hpp"

namespace tensai {

// Renders a conversation as it is if the template accepts it. Otherwise rewrites it, using no
// repair that the template can do without. If none helps, throws the objection that remains.
MarkedText render_with_repairs(const Conversation& conversation, const RenderFunction& render);

// Gives each assistant's message without reasoning an empty one, which some templates insist on.
void fill_reasoning(Conversation& conversation);
// In place: moving them to the front would change the prefix that is cached.
void give_late_instructions_to_user(Conversation& conversation);
void merge_opening_instructions(Conversation& conversation);
void fold_instructions_into_first_question(Conversation& conversation);

}  // namespace tensai
