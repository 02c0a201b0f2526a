#include <set>

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/custom_tools.hpp"
#include "host/server/protocols/responses_api.hpp"
#include "host/server/protocols/transcript.hpp"

namespace tensai {
namespace {

constexpr char kSearch[] = "tool_search";

std::string flat_name(const std::string& space, const std::string& name) {
  return space.empty() ? name : space + (space.ends_with("__") ? "" : "__") + name;
}

// Of a call, or of a choice of tool.
std::string flat_name(const Field& item) {
  return flat_name(item["namespace"].text_or(""), item["name"].text());
}

class ResponsesReader {
 public:
  ResponsesRequest read(const Field& body, const RequestDefaults& defaults) {
    for (const char* key : {"previous_response_id", "conversation", "prompt", "background"}) {
      if (!body[key].value().truthy()) continue;
      refuse({.param = key},
             "{}: this server stores nothing, so send the whole conversation as input", key);
    }
    request_.completion = read_reply_fields(body, defaults.reply, {"max_output_tokens"}, "stop");
    request_.stream = body["stream"].flag();
    content_.takes_pictures = defaults.takes_pictures;
    for (const Field& tool : body["tools"].items(kMostTools)) read_tool(tool, {}, false);
    transcript_.add_instructions({body["instructions"].text_or("")});
    read_input(body["input"]);
    read_choice(body["tool_choice"]);
    request_.completion.calls.parallel = body["parallel_tool_calls"].flag(true);
    request_.completion.format = read_format(body, body["text"]["format"], body["text"]["format"]);

    ChatOptions chat = defaults.chat;
    const std::string effort = body["reasoning"]["effort"].text_or("");
    if (!effort.empty()) chat.think = effort != "none";
    transcript_.finish(request_.completion, body["input"], chat, effort == "none" ? "" : effort);

    for (const char* key : {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls",
                            "reasoning", "temperature", "text", "tool_choice", "tools", "top_p"}) {
      if (body[key]) request_.settings.set(key, body[key].value());
    }
    return std::move(request_);
  }

 private:
  struct Namespace {
    std::string name;
    std::string description;
  };

  // Tools of other types are hosted by OpenAI, and are left out. A search may find a tool again.
  void read_tool(const Field& tool, const Namespace& space, bool may_repeat) {
    const std::string type = tool["type"].text();
    if (type == kSearch && tool["execution"].text_or("") == "client") {
      transcript_.add_tool(tool, {type, tool["description"].text_or(""),
                                  tool["parameters"] ? tool["parameters"].json() : ""});
      request_.tools[type] = {.name = type, .searches = true};
    }
    if (type != "namespace" && type != "function" && type != "custom") return;
    const std::string name = tool["name"].text();
    std::string description = tool["description"].text_or("");
    if (type == "namespace") {
      if (!space.name.empty()) tool["type"].reject("function or custom, within a namespace");
      const Namespace own{name, description};
      for (const Field& member : tool["tools"].items(kMostTools))
        read_tool(member, own, may_repeat);
      return;
    }
    const std::string flat = flat_name(space.name, name);
    if (may_repeat && request_.tools.contains(flat)) return;
    if (description.empty()) description = space.description;
    const std::string parameters = tool["parameters"] ? tool["parameters"].json() : "";
    transcript_.add_tool(tool, type == "custom"
                                   ? custom_tool(flat, description, tool["format"]["definition"])
                                   : ChatTool{flat, description, parameters});
    request_.tools[flat] = {space.name, name, type == "custom"};
  }

  void read_choice(const Field& choice) {
    Field mode = choice;
    if (choice.value().is_dict()) {
      const std::string type = choice["type"].text();
      if (type == "function" || type == "custom") {
        request_.completion.calls.name = flat_name(choice);
        request_.completion.must_call = true;
        return;
      }
      if (type != "allowed_tools") choice["type"].reject("function, custom or allowed_tools");
      std::set<std::string> allowed;
      for (const Field& tool : choice["tools"].items(kMostTools)) {
        if (tool["name"]) allowed.insert(flat_name(tool));
      }
      transcript_.keep_tools([&](const std::string& name) {
        return allowed.contains(name) || allowed.contains(request_.tools.at(name).space);
      });
      mode = choice["mode"];
    }
    const std::string word = mode.text_or("auto");
    if (word == "none") {
      transcript_.keep_tools([](const std::string&) { return false; });
    } else if (word == "required") {
      request_.completion.must_call = true;
    } else if (word != "auto") {
      mode.reject("auto, none or required");
    }
  }

  void read_input(const Field& input) {
    if (input.value().is_text()) {
      transcript_.add_question({input.text()});
      return;
    }
    const std::vector<Field> items = input.items(SIZE_MAX);
    for (const Field& item : items) read_item(item);
    if (items.empty() || !items.back()["content"].value().is_list()) return;
    for (const Field& part : items.back()["content"].items(SIZE_MAX)) content_.refuse_unseen(part);
  }

  void read_item(const Field& item) {
    const std::string type = item["type"].text_or("message");
    if (type == "message") {
      transcript_.add_content(item["role"], content_.parts(item["content"]));
    } else if (type == "reasoning") {
      const Field parts = item[item["content"].value().truthy() ? "content" : "summary"];
      if (!parts) return;
      transcript_.add_reasoning(ContentReader().parts(parts).text);
    } else if (type == "function_call") {
      transcript_.add_call({item["call_id"].text(), flat_name(item), item["arguments"].text()});
    } else if (type == "custom_tool_call") {
      transcript_.add_call(
          {item["call_id"].text(), flat_name(item), custom_arguments(item["input"])});
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      transcript_.add_result(item["call_id"].text(), content_.result(item["output"]));
    } else if (type == "tool_search_call" && item["call_id"]) {
      transcript_.add_call({item["call_id"].text(), kSearch, item["arguments"].json()});
    } else if (type == "additional_tools" || type == "tool_search_output") {
      read_found_tools(item);
    } else if (type == "item_reference") {
      item["type"].reject("the item itself, since this server stores nothing");
    } else {
      transcript_.add_question(content_.part(item));
    }
  }

  void read_found_tools(const Field& item) {
    const bool is_found = item["type"].text() == "tool_search_output";
    std::string names;
    for (const Field& tool : item["tools"].items(kMostTools)) {
      read_tool(tool, {}, is_found);
      names += ' ' + tool["name"].text_or("");
    }
    if (is_found && item["call_id"]) {
      transcript_.add_result(item["call_id"].text(), {"These can now be called:" + names});
    }
  }

  ResponsesRequest request_;
  ContentReader content_;
  Transcript transcript_;
};

}  // namespace

ResponsesRequest read_responses_request(const Field& body, const RequestDefaults& defaults) {
  return ResponsesReader().read(body, defaults);
}

}  // namespace tensai
