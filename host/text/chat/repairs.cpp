#include "host/text/chat/repairs.hpp"

#include <algorithm>

#include "host/text/jinja/operators.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Source;
using jinja::Text;
using jinja::Value;

using Repair = void (*)(Conversation&);

// Clients send null fields and empty tool_calls to mean that there are none.
void drop_unset_fields(Conversation& conversation) {
  for (Message& message : conversation.messages) {
    Message kept;
    for (const auto& [key, value] : message) {
      const std::string_view name = key.text().view();
      const bool unset = name == "tool_calls" ? !value.truthy() : value.is_none();
      if (name == "content" || !unset) kept.set(key, value);
    }
    message = std::move(kept);
  }
}

void fill_content(Conversation& conversation) {
  for (Message& message : conversation.messages) {
    if (!is_given(message["content"])) message.set("content", Text());
  }
}

// OpenAI lets a request leave out the tools, and a tool its description and parameters.
void fill_tools(Conversation& conversation) {
  if (conversation.tools.is_none()) conversation.tools = std::vector<Value>();
  conversation.tools = change_each(conversation.tools, [](const Dict& tool) {
    Dict function = function_of(tool);
    if (!is_given(function["description"])) function.set("description", Text());
    if (!is_given(function["parameters"])) {
      function.set("parameters", with(with({}, "type", Text("object")), "properties", Dict()));
    }
    return with_function(tool, std::move(function));
  });
}

// "type": ["string", "null"] becomes "type": "string", "nullable": true.
Value with_single_types(const Value& schema) {
  if (schema.is_list()) {
    std::vector<Value> items;
    for (const Value& item : schema.list().items()) items.push_back(with_single_types(item));
    return items;
  }
  if (!schema.is_dict()) return schema;
  Dict changed;
  for (const auto& [key, value] : schema.dict()) changed.set(key, with_single_types(value));
  const Value& types = schema.dict()["type"];
  if (types.is_list() && types.list().items().size() == 2) {
    const jinja::Items& pair = types.list().items();
    for (size_t i = 0; i < 2; ++i) {
      if (!jinja::equal(pair[i], Text("null"))) continue;
      changed.set("type", pair[1 - i]);
      changed.set("nullable", true);
    }
  }
  return changed;
}

void single_out_types(Conversation& conversation) {
  conversation.tools = with_single_types(conversation.tools);
}

// Nine letters and digits, as Mistral's templates demand. They depend on the id alone, so that a
// call and its result agree and the prompt's prefix is the same on the next turn.
Dict with_short_id(const Dict& owner, std::string_view field) {
  constexpr size_t kLength = 9;
  constexpr std::string_view kAlphabet =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (!owner[field].is_text()) return owner;
  const std::string_view id = owner[field].text().view();
  if (id.size() == kLength && id.find_first_not_of(kAlphabet) == std::string_view::npos)
    return owner;
  std::string short_id;
  for (size_t hash = std::hash<std::string_view>()(id); short_id.size() < kLength;
       hash /= kAlphabet.size()) {
    short_id += kAlphabet[hash % kAlphabet.size()];
  }
  return with(owner, field, Text(short_id, Source::kRequest));
}

void shorten_call_ids(Conversation& conversation) {
  for (Message& message : conversation.messages) {
    message = with_short_id(message, "tool_call_id");
    if (!message["tool_calls"].truthy()) continue;
    message.set("tool_calls", change_each(message["tool_calls"], [](const Dict& call) {
                  return with_short_id(call, "id");
                }));
  }
}

// gpt-oss refuses a call that has both content and `thinking`. Where that field merely repeats the
// reasoning from another, the message is put back as it came.
void drop_copied_reasoning(Conversation& conversation) {
  for (Message& message : conversation.messages) {
    const bool is_copy = message["reasoning_content"].truthy() || message["reasoning"].truthy();
    if (is_copy && message["content"].truthy() && message["tool_calls"].truthy()) {
      message = without(message, "thinking");
    }
  }
}

bool can_merge(const Message& earlier, const Message& later) {
  if (is_instruction(earlier) && is_instruction(later)) return true;
  const std::string_view role = role_of(earlier);
  return role == role_of(later) && (role == "user" || role == "assistant") &&
         !earlier["tool_calls"].truthy();
}

void append_content(Message& message, const Message& later) {
  Text content = content_as_text(message);
  const Text addition = content_as_text(later);
  if (!content.empty() && !addition.empty()) content.append("\n\n", Source::kRequest);
  message.set("content", content += addition);
}

void merge_neighbours(Conversation& conversation) {
  std::vector<Message> merged;
  for (const Message& message : conversation.messages) {
    if (merged.empty() || !can_merge(merged.back(), message)) {
      merged.push_back(message);
      continue;
    }
    append_content(merged.back(), message);
    const Value content = merged.back()["content"];
    for (const auto& [key, value] : message) merged.back().set(key, value);
    merged.back().set("content", content);
  }
  conversation.messages = std::move(merged);
}

// Agents put reminders right after a result, where Mistral's templates want the assistant.
void fold_remarks_into_results(Conversation& conversation) {
  std::vector<Message> folded;
  for (const Message& message : conversation.messages) {
    if (role_of(message) == "user" && !folded.empty() && role_of(folded.back()) == "tool" &&
        !folded.back()["content"].is_dict()) {
      append_content(folded.back(), message);
    } else {
      folded.push_back(message);
    }
  }
  conversation.messages = std::move(folded);
}

// A chat may open with the assistant's greeting, where some templates want the user first.
void let_the_user_open(Conversation& conversation) {
  std::vector<Message>& messages = conversation.messages;
  const auto first = std::ranges::find_if_not(messages, is_instruction);
  if (first == messages.end() || role_of(*first) != "assistant") return;
  set_role(*messages.insert(first, with({}, "content", Text())), "user");
}

// From the mildest to the most intrusive.
constexpr Repair kRepairs[] = {
    drop_unset_fields,
    fill_content,
    fill_reasoning,
    fill_tools,
    single_out_types,
    shorten_call_ids,
    drop_copied_reasoning,
    give_late_instructions_to_user,
    merge_neighbours,
    let_the_user_open,
    fold_instructions_into_first_question,
    fold_remarks_into_results,
};

Conversation repaired(Conversation conversation, const std::vector<Repair>& repairs) {
  for (const Repair repair : repairs) repair(conversation);
  return conversation;
}

// Merges the first `count` messages into one.
void merge_first(std::vector<Message>& messages, ptrdiff_t count) {
  Conversation opening{.messages = {messages.begin(), messages.begin() + count}};
  merge_neighbours(opening);
  messages.erase(messages.begin() + 1, messages.begin() + count);
  messages.front() = opening.messages.front();
}

bool same(const Conversation& left, const Conversation& right) {
  return jinja::equal(left.tools, right.tools) &&
         std::ranges::equal(left.messages, right.messages, jinja::equal);
}

}  // namespace

void fill_reasoning(Conversation& conversation) {
  for (Message& message : conversation.messages) {
    if (role_of(message) != "assistant" || is_given(message["reasoning_content"])) continue;
    if (!is_given(message["reasoning"])) message.set("reasoning_content", Text());
  }
}

void give_late_instructions_to_user(Conversation& conversation) {
  std::vector<Message>& messages = conversation.messages;
  for (auto message = std::ranges::find_if_not(messages, is_instruction); message != messages.end();
       ++message) {
    if (is_instruction(*message)) set_role(*message, "user");
  }
}

void merge_opening_instructions(Conversation& conversation) {
  std::vector<Message>& messages = conversation.messages;
  const auto count = std::ranges::find_if_not(messages, is_instruction) - messages.begin();
  if (count > 1) merge_first(messages, count);
}

void fold_instructions_into_first_question(Conversation& conversation) {
  std::vector<Message>& messages = conversation.messages;
  const auto question = std::ranges::find_if_not(messages, is_instruction);
  if (question == messages.end() || role_of(*question) != "user") return;
  for (Message& message : std::span(messages.begin(), question)) set_role(message, "user");
  merge_first(messages, question + 1 - messages.begin());
}

MarkedText render_with_repairs(const Conversation& conversation, const RenderFunction& render) {
  Attempt outcome = attempt(render, conversation);
  if (outcome.prompt) return std::move(*outcome.prompt);

  std::vector<Repair> applied;
  Conversation current = conversation;
  for (const Repair repair : kRepairs) {
    Conversation next = repaired(current, {repair});
    if (same(next, current)) continue;
    current = std::move(next);
    applied.push_back(repair);
    outcome = attempt(render, current);
    if (outcome.prompt) break;
  }
  if (!outcome.prompt) throw Error(outcome.rejection);

  // The last repair was needed, but those before it may have been beside the point.
  for (auto i = std::ssize(applied) - 2; i >= 0; --i) {
    std::vector<Repair> fewer = applied;
    fewer.erase(fewer.begin() + i);
    if (Attempt milder = attempt(render, repaired(conversation, fewer)); milder.prompt) {
      outcome = std::move(milder);
      applied = std::move(fewer);
    }
  }
  return std::move(*outcome.prompt);
}

}  // namespace tensai
