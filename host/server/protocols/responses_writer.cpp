#include <ctime>

#include "host/server/http/api_error.hpp"
#include "host/server/protocols/block_writer.hpp"
#include "host/server/protocols/custom_tools.hpp"
#include "host/server/protocols/responses_api.hpp"
#include "host/text/jinja/printing.hpp"

namespace tensai {
namespace {

Json responses_usage(const Usage& usage) {
  return {
      {"input_tokens", usage.prompt_tokens},
      {"input_tokens_details", {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
      {"output_tokens", usage.completion_tokens},
      {"output_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}},
      {"total_tokens", usage.prompt_tokens + usage.completion_tokens}};
}

// Parsing it would search an object's keys for each new one, which takes quadratic time.
Json copy_of(const jinja::Value& value) {
  if (value.is_dict()) {
    Json::object_t object;
    object.reserve(value.dict().size());
    for (const auto& [key, member] : value.dict()) {
      object.emplace_back(key.text().view(), copy_of(member));
    }
    return object;
  }
  if (!value.is_list()) return Json::parse(jinja::to_json(value).view());
  Json list = Json::array();
  for (const jinja::Value& item : value.list().items()) list.push_back(copy_of(item));
  return list;
}

class ResponsesWriter final : public BlockWriter {
 public:
  ResponsesWriter(const ResponsesRequest& request, std::string model,
                  std::shared_ptr<Responder> responder)
      : BlockWriter(request.stream, true, std::move(responder)),
        tools_(request.tools),
        response_({{"id", "resp_" + make_call_id() + make_call_id()},
                   {"object", "response"},
                   {"created_at", std::time(nullptr)},
                   {"status", "in_progress"},
                   {"error", nullptr},
                   {"incomplete_details", nullptr},
                   {"model", std::move(model)},
                   {"output", Json::array()},
                   {"usage", nullptr},
                   {"store", false},
                   {"parallel_tool_calls", true},
                   {"tool_choice", "auto"},
                   {"tools", Json::array()}}) {
    response_.update(copy_of(request.settings));
  }

 private:
  void tell(const std::string& type, Json fields) {
    fields["sequence_number"] = events_++;
    emit("response." + type, fields);
  }

  void tell_of(const Block& block, const std::string& type, Json fields) {
    fields["item_id"] = id_of(block);
    fields["output_index"] = block.index;
    if (block.kind != Kind::call) fields["content_index"] = 0;
    if (type.starts_with("output_text")) fields["logprobs"] = Json::array();
    tell(type, std::move(fields));
  }

  // A model may call a tool that it was not given.
  ToolIdentity tool_of(const Block& block) const {
    const auto found = tools_.find(block.name);
    return found != tools_.end() ? found->second : ToolIdentity{.name = block.name};
  }

  bool is_custom(const Block& block) const {
    return block.kind == Kind::call && tool_of(block).custom;
  }

  bool is_search(const Block& block) const {
    return block.kind == Kind::call && tool_of(block).searches;
  }

  std::string id_of(const Block& block) const {
    if (block.kind == Kind::call) return (is_custom(block) ? "ctc_" : "fc_") + block.id;
    return (block.kind == Kind::content ? "msg_" : "rs_") + block.id;
  }

  // What the names of the events for its text start with.
  std::string stem_of(const Block& block) const {
    if (is_custom(block)) return "custom_tool_call_input";
    if (block.kind == Kind::call) return "function_call_arguments";
    return block.kind == Kind::content ? "output_text" : "reasoning_text";
  }

  Json part_of(const Block& block) const {
    Json part{{"type", stem_of(block)}, {"text", block.text}};
    if (block.kind == Kind::content) part["annotations"] = Json::array();
    return part;
  }

  Json item_of(const Block& block, const char* status) const {
    Json item{{"id", id_of(block)}, {"status", status}};
    if (block.kind == Kind::content) {
      item.update({{"type", "message"}, {"role", "assistant"}, {"content", Json::array()}});
    } else if (block.kind == Kind::reasoning) {
      item.update({{"type", "reasoning"}, {"summary", Json::array()}, {"content", Json::array()}});
    } else if (is_search(block)) {
      const Json arguments = Json::parse(block.text, nullptr, false);
      item.update({{"type", "tool_search_call"},
                   {"call_id", "call_" + block.id},
                   {"execution", "client"},
                   {"arguments", arguments.is_object() ? arguments : Json::object()}});
    } else {
      const ToolIdentity tool = tool_of(block);
      item.update({{"type", tool.custom ? "custom_tool_call" : "function_call"},
                   {"call_id", "call_" + block.id},
                   {"name", tool.name},
                   {tool.custom ? "input" : "arguments",
                    tool.custom ? custom_input(block.text) : block.text}});
      if (!tool.space.empty()) item["namespace"] = tool.space;
    }
    return item;
  }

  void begin(size_t /*prompt_tokens*/) override {
    tell("created", {{"response", response_}});
    beat();
  }

  // Codex's idle timer does not notice comments.
  void beat() override { tell("in_progress", {{"response", response_}}); }

  void open(const Block& block) override {
    tell("output_item.added",
         {{"output_index", block.index}, {"item", item_of(block, "in_progress")}});
    if (block.kind != Kind::call) tell_of(block, "content_part.added", {{"part", part_of(block)}});
  }

  void extend(const Block& block, const std::string& text) override {
    if (is_custom(block) || is_search(block)) return;
    tell_of(block, stem_of(block) + ".delta", {{"delta", text}});
  }

  void close(const Block& block, bool cut_short) override {
    Json item = item_of(block, cut_short ? "incomplete" : "completed");
    const std::string stem = stem_of(block);
    if (is_custom(block)) {
      tell_of(block, stem + ".delta", {{"delta", item["input"]}});
      tell_of(block, stem + ".done", {{"input", item["input"]}});
    } else if (item["type"] == "function_call") {
      tell_of(block, stem + ".done", {{"name", item["name"]}, {"arguments", block.text}});
    } else if (block.kind != Kind::call) {
      item["content"].push_back(part_of(block));
      tell_of(block, stem + ".done", {{"text", block.text}});
      tell_of(block, "content_part.done", {{"part", part_of(block)}});
    }
    // Codex runs any call that is said to be done.
    if (!cut_short || block.kind != Kind::call) {
      tell("output_item.done", {{"output_index", block.index}, {"item", item}});
    }
    response_["output"].push_back(std::move(item));
  }

  Json finish(const Outcome& outcome, const Usage& usage) override {
    const bool cut_short = is_cut_short(outcome.reason);
    if (cut_short) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    if (!outcome.schema_miss.empty()) response_["schema_error"] = outcome.schema_miss;
    response_["usage"] = responses_usage(usage);
    conclude(cut_short ? "incomplete" : "completed");
    return std::move(response_);
  }

  HttpResponse abandon(std::string_view message) override {
    response_["error"] = {{"code", "server_error"}, {"message", message}};
    conclude("failed");
    return error_response({500}, message);
  }

  void conclude(const char* status) {
    response_["status"] = status;
    tell(status, {{"response", response_}});
  }

  std::map<std::string, ToolIdentity> tools_;
  Json response_;
  size_t events_ = 0;
};

}  // namespace

std::shared_ptr<CompletionListener> make_responses_writer(const ResponsesRequest& request,
                                                          std::string model,
                                                          std::shared_ptr<Responder> responder) {
  return std::make_shared<ResponsesWriter>(request, std::move(model), std::move(responder));
}

}  // namespace tensai
