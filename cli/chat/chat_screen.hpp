#pragma once

#include "cli/chat/live_line.hpp"
#include "cli/output.hpp"
#include "cli/reply_printer.hpp"
#include "cli/screen/markdown.hpp"

namespace tensai::cli {

// All that a chat at a terminal shows, other than what is being typed. Replies go to stdout, and
// are plain text if that is no screen. The rest goes to stderr.
class ChatScreen {
 public:
  // On the live line, until there is text to show or `rest` is called.
  void show_activity(std::string text);
  // As `remark`, but wrapped at words.
  void tell(std::string_view text);
  // Rows of two cells.
  void tell_table(const Table& table);
  // Shows the start of an earlier turn's message, and its answer.
  void recall(const ChatTurn& turn);
  // Its messages are kept apart from the live line and the reply.
  Log log(bool has_details);

  // Shows a reply as it arrives, and what the model is doing when there is nothing to show.
  Listener start_reply(bool shows_reasoning);
  // Ends any reply and activity, and leaves the cursor at the start of a row.
  void rest();

 private:
  void add(const ReplyText& piece);
  void write(std::string_view text, bool is_reasoning);
  void end_text();
  void replace_draft(std::string settled, std::vector<std::string> draft);
  void tell_as_it_is(std::string_view text);

  LiveLine live_;
  std::optional<ReplyPrinter> printer_;
  std::optional<Markdown> markdown_;
  std::vector<std::string> draft_;  // on the screen, with the cursor after its last row
  bool shows_reasoning_ = false;
  bool in_reasoning_ = false;
};

}  // namespace tensai::cli
