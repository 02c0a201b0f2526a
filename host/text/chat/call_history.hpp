#pragma once

#include "host/text/chat/chat_request.hpp"
#include "host/text/chat/probe.hpp"

namespace tensai {

// Rewrites what the template would drop or reject. Calls go into their turn's text, several calls
// into a turn each, the text beside calls into a turn before them, and results into a message of
// the user's.
void keep_calls_and_results(std::vector<Message>& messages, Probe& probe, const SpellCalls& spell);

}  // namespace tensai
