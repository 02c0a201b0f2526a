#include "host/text/chat/call_history.hpp"

#include <algorithm>
#include <map>

#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

using jinja::Dict;
using jinja::Source;
using jinja::Text;
using jinja::Value;

std::string_view text_in(const Value& value) { return value.is_text() ? value.text().view() : ""; }

size_t count_calls(const Message& message) {
  return turn_of(message) == Turn::kCall ? message["tool_calls"].list().items().size() : 0;
}

bool is_result(const Message& message) { return turn_of(message) == Turn::kResult; }

ChatCall call_of(const Dict& call) {
  const Dict& function = function_of(call);
  const Value& given = function["arguments"];
  const Value arguments = given.is_dict() ? given : parse_arguments(text_in(given));
  return {std::string(text_in(call["id"])), std::string(text_in(function["name"])),
          std::string(jinja::to_json(arguments).view())};
}

void append_marked(Text& text, const MarkedText& marked) {
  const std::string_view bytes = marked.text;
  size_t at = 0;
  for (const auto& [begin, end] : marked.plain) {
    text.append(bytes.substr(at, begin - at));
    text.append(bytes.substr(begin, end - begin), Source::kRequest);
    at = end;
  }
  text.append(bytes.substr(at));
}

void put_calls_into_text(std::vector<Message>& messages, const SpellCalls& spell) {
  for (Message& message : messages) {
    if (count_calls(message) == 0) continue;
    std::vector<ChatCall> calls;
    for (const Value& call : message["tool_calls"].list().items()) {
      calls.push_back(call_of(call.dict()));
    }
    Text content = content_as_text(message);
    if (!content.empty()) content.append("\n");
    append_marked(content, spell(calls));
    message = with(without(message, "tool_calls"), "content", content);
  }
}

// For each call, the result with its id, or else the next that no call claims, or else null. Any
// further results follow.
std::vector<const Message*> match_results(std::span<const Value> calls,
                                          std::span<const Message> results) {
  std::multimap<std::string_view, size_t> by_id;
  for (size_t index = 0; index < calls.size(); ++index) {
    by_id.emplace(text_in(calls[index].dict()["id"]), index);
  }
  std::vector<const Message*> matched(calls.size());
  std::vector<const Message*> unclaimed;
  for (const Message& result : results) {
    const std::string_view id = text_in(result["tool_call_id"]);
    const auto call = by_id.lower_bound(id);
    if (call == by_id.end() || call->first != id) {
      unclaimed.push_back(&result);
    } else {
      matched[call->second] = &result;
      by_id.erase(call);
    }
  }
  auto next = unclaimed.begin();
  for (const Message*& result : matched) {
    if (result == nullptr && next != unclaimed.end()) result = *next++;
  }
  matched.insert(matched.end(), next, unclaimed.end());
  return matched;
}

std::vector<Message> with_one_call_a_turn(const std::vector<Message>& messages) {
  std::vector<Message> parted;
  for (auto message = messages.begin(); message != messages.end();) {
    if (count_calls(*message) < 2) {
      parted.push_back(*message++);
      continue;
    }
    const auto end = std::find_if_not(message + 1, messages.end(), is_result);
    const std::span<const Value> calls = (*message)["tool_calls"].list().items();
    const std::vector<const Message*> results = match_results(calls, {message + 1, end});
    Message turn = *message;
    for (size_t index = 0; index < results.size(); ++index) {
      if (index < calls.size())
        parted.push_back(with(turn, "tool_calls", std::vector{calls[index]}));
      if (results[index] != nullptr) parted.push_back(*results[index]);
      turn = with({}, "content", Text());
      set_role(turn, "assistant");
    }
    message = end;
  }
  return parted;
}

bool has_text_and_calls(const Message& message) {
  return count_calls(message) > 0 && message["content"].truthy();
}

std::vector<Message> with_text_before_calls(const std::vector<Message>& messages) {
  std::vector<Message> parted;
  for (const Message& message : messages) {
    if (has_text_and_calls(message)) {
      set_role(parted.emplace_back(with({}, "content", content_as_text(message))), "assistant");
    }
    parted.push_back(has_text_and_calls(message) ? with(message, "content", Text()) : message);
  }
  return parted;
}

std::vector<Message> with_results_from_user(const std::vector<Message>& messages) {
  std::vector<Message> changed;
  Text results;
  for (const Message& message : messages) {
    if (!is_result(message)) {
      changed.push_back(message);
      results = {};
      continue;
    }
    if (results.empty()) set_role(changed.emplace_back(), "user");
    results.append(results.empty() ? "Tool result:\n" : "\n\nTool result:\n", Source::kRequest);
    results += message["content"].is_dict() ? jinja::to_json(message["content"])
                                            : content_as_text(message);
    changed.back().set("content", results);
  }
  return changed;
}

}  // namespace

void keep_calls_and_results(std::vector<Message>& messages, Probe& probe, const SpellCalls& spell) {
  const size_t most_calls = count_calls(std::ranges::max(messages, {}, count_calls));
  if (most_calls > 0 && !probe.shows_calls(1)) {
    put_calls_into_text(messages, spell);
  } else if (most_calls > 1 && !probe.shows_calls(2)) {
    messages = with_one_call_a_turn(messages);
  }
  if (std::ranges::any_of(messages, has_text_and_calls) && !probe.shows_content(Turn::kCall)) {
    messages = with_text_before_calls(messages);
  }
  if (std::ranges::any_of(messages, is_result) && !probe.shows_content(Turn::kResult)) {
    messages = with_results_from_user(messages);
  }
}

}  // namespace tensai
