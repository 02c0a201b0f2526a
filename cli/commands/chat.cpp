#include "cli/chat/line_editor.hpp"
#include "cli/chat/slash_commands.hpp"
#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "cli/reply_printer.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli::chat_command {
namespace {

// At a terminal the user can try again, so a turn that fails does not end the chat.
void converse_at_terminal(ChatSetup setup) {
  LineEditor editor(complete_slash_command);
  ChatScreen screen;
  OpenChat chat(std::move(setup), screen);
  const Interrupt between_replies;
  screen.tell("/help lists the commands. Ctrl-C stops a reply, and Ctrl-D ends the chat.");
  while (true) {
    try {
      const std::optional<Typed> typed = editor.read_message();
      if (!typed) return;
      if (unicode::trim_start(typed->text).empty()) continue;
      if (typed->is_quoted || !run_slash_command(typed->text, chat, screen)) chat.say(typed->text);
    } catch (const Goodbye&) {
      return;
    } catch (const std::exception& error) {
      screen.rest();
      screen.tell(error.what());
    }
    screen.tell("");
  }
}

void converse_through_pipe(ChatSetup setup) {
  ChatModel model(setup, make_log(setup.arguments));
  StdinLines lines;
  while (const auto line = lines.next()) {
    const Interrupt during_reply;
    ReplyPrinter printer(model.chat.think.value_or(false));
    const DialogueTurn turn = model.dialogue->say(
        *line, {[&](const ReplyText& text) { printer.add(text); }, Interrupt::happened},
        setup.pictures);
    if (turn.is_kept) setup.pictures.clear();
    printer.end_line();
    report(turn, model.model.log());
  }
}

void chat(const Arguments& arguments) {
  (is_terminal(Stream::in) ? converse_at_terminal : converse_through_pipe)(ChatSetup(arguments));
}

const bool kAdded =
    add_command({.name = "chat",
                 .summary = "Hold a dialogue. From a pipe, each line of stdin is a turn.",
                 .flags = chat_command_flags(),
                 .run = chat});

}  // namespace
}  // namespace tensai::cli::chat_command
