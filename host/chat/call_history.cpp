#include "host/chat/call_history.hpp"

#include <algorithm>
#include <list>
#include <map>

#include "host/jinja/printing.hpp"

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

// Each call is followed by the result with its id, or else by the next one that is left.
std::vector<Message> with_one_call_a_turn(const std::vector<Message>& messages) {
  std::vector<Message> parted;
  for (auto message = messages.begin(); message != messages.end();) {
    if (count_calls(*message) < 2) {
      parted.push_back(*message++);
      continue;
    }
    const auto end = std::find_if_not(message + 1, messages.end(), is_result);
    std::list<Message> results(message + 1, end);
    std::multimap<std::string_view, std::list<Message>::iterator> by_id;
    for (auto result = results.begin(); result != results.end(); ++result) {
      by_id.emplace(text_in((*result)["tool_call_id"]), result);
    }
    Message turn = *message;
    for (const Value& call : (*message)["tool_calls"].list().items()) {
      parted.push_back(with(turn, "tool_calls", std::vector{call}));
      turn = with({}, "content", Text());
      set_role(turn, "assistant");
      auto found = by_id.lower_bound(text_in(call.dict()["id"]));
      if (found == by_id.end() || found->first != text_in(call.dict()["id"])) found = by_id.begin();
      if (found == by_id.end()) continue;
      parted.push_back(*found->second);
      results.erase(found->second);
      by_id.erase(found);
    }
    std::ranges::move(results, std::back_inserter(parted));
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
