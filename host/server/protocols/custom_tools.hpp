// OpenAI's custom tools take free text. A model knows only functions, so it is shown one whose only
// argument, `input`, is that text.
#pragma once

#include <string>

#include "host/server/http/fields.hpp"
#include "host/text/chat/chat_request.hpp"

namespace tensai {

// `grammar` may be absent. It is shown to the model, and not enforced.
ChatTool custom_tool(std::string name, std::string description, const Field& grammar);

std::string custom_arguments(const Field& input);
// A model that did not wrap the text as it was told still gets it across.
std::string custom_input(const std::string& arguments);

}  // namespace tensai
