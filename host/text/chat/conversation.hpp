#pragma once

#include <string_view>
#include <vector>

#include "host/text/chat/chat_request.hpp"
#include "host/text/jinja/value.hpp"

namespace tensai {

using Message = jinja::Dict;

// A request as the values that a template sees. A message's role is a string; its content is a
// string, a list of text and image parts, null, absent or, from a tool, a mapping.
struct Conversation {
  std::vector<Message> messages;
  jinja::Value tools = nullptr;
  jinja::Dict variables;  // all the template's other inputs
  std::vector<PictureFile> pictures;
};

// The text after an image part starts with this, marked as the template's own. It tells where the
// picture went, however its message is reordered, merged or flattened.
std::string picture_label(size_t index);
bool is_image_part(const jinja::Value& part);

std::string_view role_of(const Message& message);
// Marks a well-known role as the template's own text, since templates spell control tokens such as
// '<|' + role + '|>'. Any other role stays the request's.
void set_role(Message& message, std::string_view role);

bool is_instruction(const Message& message);

// Neither absent nor null.
bool is_given(const jinja::Value& value);
// Text parts go on separate lines. A picture leaves only its label.
jinja::Text content_as_text(const Message& message);

jinja::Dict with(jinja::Dict dict, std::string_view key, jinja::Value value);
jinja::Dict without(const jinja::Dict& dict, std::string_view key);

// Applies `change` to a copy of each mapping in a list. Anything else is returned as it is.
template <class Change>
jinja::Value change_each(const jinja::Value& list, Change change) {
  if (!list.is_list()) return list;
  std::vector<jinja::Value> changed;
  for (const jinja::Value& item : list.list().items()) changed.emplace_back(change(item.dict()));
  return changed;
}

// Tools and calls keep their details under "function", or else beside their other fields.
const jinja::Dict& function_of(const jinja::Dict& tool_or_call);
jinja::Dict with_function(const jinja::Dict& tool_or_call, jinja::Dict function);

// The mapping that a call's arguments spell, or else one that holds them under kInvalidArguments.
jinja::Dict parse_arguments(std::string_view json);

}  // namespace tensai
