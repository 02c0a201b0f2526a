#include <unistd.h>

#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/picture_flags.hpp"
#include "cli/reply_flags.hpp"
#include "cli/reply_printer.hpp"
#include "cli/terminal.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli::chat_command {
namespace {

using Turn = std::function<void(const std::string& line)>;

// At a terminal the user can try again, so a turn that fails does not end the chat.
void converse_at_terminal(const Turn& take_turn) {
  const Interrupt between_replies;
  LineEditor editor;
  remark("Ctrl-C stops a reply, and Ctrl-D ends the chat.");
  while (const auto line = editor.read_line()) {
    if (unicode::trim_start(*line).empty()) continue;
    try {
      take_turn(*line);
    } catch (const Error& error) {
      remark(error.what());
    }
  }
}

void chat(const Arguments& arguments) {
  check_sampling_flags(arguments);
  ModelOptions options = replying_model_options(arguments);
  std::vector<PictureFile> pictures = user_pictures(arguments, options);
  const ChatOptions chat = chat_options(arguments);
  const size_t most = arguments.count(kMaxTokens, 0);
  const std::optional<TemplateSource> source = user_template(arguments);
  const std::vector<LocalTool> tools = local_tools(arguments);

  OpenedModel model(options, make_log(arguments));
  Prompter prompter(model, source);
  // So that a bad picture is refused before the user has typed.
  if (!pictures.empty()) prompter.chat(make_request(chat, ".", pictures));
  Dialogue dialogue(model, prompter, chat, {sampling_options(arguments, model), most}, tools);
  const Turn take_turn = [&](const std::string& line) {
    const Interrupt during_reply;
    ReplyPrinter printer(chat.think.value_or(false));
    const DialogueTurn turn = dialogue.say(
        line, {[&](const ReplyText& text) { printer.add(text); }, Interrupt::happened}, pictures);
    if (turn.is_kept) pictures.clear();
    printer.end_line();
    report(turn, model.log());
  };
  if (isatty(STDIN_FILENO) != 0) {
    converse_at_terminal(take_turn);
  } else {
    StdinLines lines;
    while (const auto line = lines.next()) take_turn(*line);
  }
}

const bool kAdded =
    add_command({.name = "chat",
                 .summary = "Hold a dialogue, with one turn for each line of stdin.",
                 .flags = {{kMaxTokens, kImage, kMmproj},
                           chat_flags(),
                           tool_flags(),
                           sampling_flags(),
                           speculation_flags(),
                           model_flags()},
                 .run = chat});

}  // namespace
}  // namespace tensai::cli::chat_command
