#include "host/text/chat/chat_template.hpp"

#include "host/text/chat/repairs.hpp"
#include "host/text/chat/shapes.hpp"
#include "host/text/jinja/template.hpp"

namespace tensai {

using jinja::Dict;
using jinja::Text;
using jinja::Value;

class ChatTemplate::Renderer {
 public:
  Renderer(std::string_view source, ChatTemplateOptions options)
      : options_(std::move(options)), template_(source, options_.origin) {}

  MarkedText render(Conversation conversation, const SpellCalls& spell) const {
    // One reading of the clock, so that probes can be compared with each other.
    const std::time_t now = options_.now.value_or(std::time(nullptr));
    const RenderFunction render = [&](const Conversation& attempted) {
      return template_.render(inputs(attempted), now, options_.budget);
    };
    adapt_shapes(conversation, render, spell);
    return render_with_repairs(conversation, render);
  }

 private:
  Dict inputs(const Conversation& conversation) const {
    Dict variables;
    variables.set("messages",
                  std::vector<Value>(conversation.messages.begin(), conversation.messages.end()));
    variables.set("tools", conversation.tools);
    variables.set("documents", nullptr);
    variables.set("add_generation_prompt", true);
    for (const auto& [name, value] : conversation.variables) variables.set(name, value);
    variables.set("bos_token", marker(variables["bos_token"], options_.bos_token));
    variables.set("eos_token", marker(variables["eos_token"], options_.eos_token));
    return variables;
  }

  // A request may respell BOS and EOS, but cannot get at other control tokens that way.
  Value marker(const Value& requested, const std::string& own) const {
    if (!is_given(requested)) return Text(own);
    if (!requested.is_text()) return requested;
    const std::string_view spelling = requested.text().view();
    const bool is_own = spelling == options_.bos_token || spelling == options_.eos_token;
    return is_own ? Text(spelling) : requested;
  }

  ChatTemplateOptions options_;
  jinja::Template template_;
};

ChatTemplate::ChatTemplate(std::string_view source, ChatTemplateOptions options)
    : renderer_(std::make_shared<const Renderer>(source, std::move(options))) {}

MarkedText ChatTemplate::render(const ChatRequest& request, const SpellCalls& spell) const {
  return renderer_->render(request.conversation(), spell);
}

}  // namespace tensai
