#pragma once

#include "cli/chat/chat_files.hpp"
#include "cli/chat/chat_model.hpp"
#include "cli/chat/chat_screen.hpp"

namespace tensai::cli {

// A chat at a terminal: its model, its settings and its turns. A call that fails changes none.
class OpenChat {
 public:
  // Loads the model. The screen must outlive it.
  OpenChat(ChatSetup setup, ChatScreen& screen);

  void say(const std::string& text);
  // Sends the last message again if it got no answer, and otherwise replaces the answer.
  void retry();
  // Starts a new chat with the same settings.
  void clear();

  // As if the command line had that flag with that value. These three keep the turns.
  void set_flag(std::string_view name, const std::string& value);
  // Nothing leaves it to the template.
  void set_think(std::optional<bool> think);
  void switch_model(const std::string& name);

  // These two are about the next message.
  void attach(const std::filesystem::path& picture);
  void detach() { setup_.pictures.clear(); }

  // An empty path stands for the chat's own file. Returns the one that was written.
  std::filesystem::path save(const std::filesystem::path& path, bool may_replace);
  // Keeps the current model. Returns the name of the one that the chat was saved with.
  std::string load(const std::filesystem::path& path);

  const ChatSetup& setup() const { return setup_; }
  const ChatOptions& options() const { return options_; }
  const std::vector<ChatTurn>& turns() const;
  // After a switch that failed late, this loads the old one again.
  ChatModel& model();

  bool shows_cost = false;

 private:
  void take_turn(const std::function<DialogueTurn(const Listener&)>& answer);
  void adopt(Arguments arguments);
  void open_for_pictures();
  // Goes on with the model that `setup` names.
  void reopen(ChatSetup setup);
  void open(const ChatSetup& setup);

  ChatScreen& screen_;
  Log log_;
  ChatSetup first_;  // for a switch back to its model
  ChatSetup setup_;
  std::unique_ptr<ChatModel> model_;
  ChatOptions options_;
  std::vector<ChatTurn> idle_turns_;  // while there is no model to hold them
  std::optional<std::string> unanswered_;
  uint64_t retries_ = 0;
  ChatFile file_;
};

}  // namespace tensai::cli
