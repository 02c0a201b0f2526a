#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "host/core/support/marked_text.hpp"
#include "host/text/chat/chat_request.hpp"
#include "host/text/jinja/budget.hpp"

namespace tensai {

struct ChatTemplateOptions {
  std::string origin;     // names the template in errors, such as the file that it came from
  std::string bos_token;  // as spelled in the vocabulary; empty if the model has none
  std::string eos_token;
  std::optional<std::time_t> now;  // what strftime_now shows; the system's clock if absent
  jinja::Budget budget;
};

// A model's Jinja chat template. Cheap to copy, and safe to render from several threads.
class ChatTemplate {
 public:
  // Throws an Error with the origin and line if `source` is malformed.
  ChatTemplate(std::string_view source, ChatTemplateOptions options);

  // The exact prompt: nothing is added to what the template prints, not even a BOS. Throws an Error
  // with the template's own message if it rejects the request. With `spell`, no call or result is
  // lost: those that the template would drop are put into the turns' text.
  MarkedText render(const ChatRequest& request, const SpellCalls& spell = {}) const;

 private:
  class Renderer;

  std::shared_ptr<const Renderer> renderer_;
};

}  // namespace tensai
