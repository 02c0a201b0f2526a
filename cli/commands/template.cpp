#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/json.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/reply_flags.hpp"

namespace tensai::cli::template_command {
namespace {

constexpr Flag kIds{"ids", "", "print the prompt's token ids as a JSON list"};

void render(const Arguments& arguments) {
  const std::optional<TemplateSource> source = user_template(arguments);
  const ChatRequest request = ChatRequest::parse(read_text("-"));
  if (source && !arguments.has(kModel) && !arguments.has(kIds)) {
    print(ChatFormat(*source).render(request).text);
    return;
  }
  const Checkpoint checkpoint =
      open_for_text(arguments.text(kModel), make_log(arguments), plugin_folders(arguments));
  const Tokenizer tokenizer = Tokenizer::load(checkpoint);
  const MarkedText prompt =
      ChatFormat(choose_template(checkpoint, source), &tokenizer).render(request);
  print(arguments.has(kIds) ? Json(tokenizer.encode(prompt)).text() + '\n' : prompt.text);
}

const bool kAdded =
    add_command({.name = "template",
                 .summary = "Print the exact prompt for a chat-completions request on stdin.",
                 .flags = {{kIds, kChatTemplate, kModel, kPlugins, kVerbose}},
                 .run = render});

}  // namespace
}  // namespace tensai::cli::template_command
