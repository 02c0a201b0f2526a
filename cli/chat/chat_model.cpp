#include "cli/chat/chat_model.hpp"

#include "cli/model_flags.hpp"
#include "cli/picture_flags.hpp"
#include "cli/reply_flags.hpp"

namespace tensai::cli {

const std::vector<FlagList>& chat_command_flags() {
  static const std::vector<FlagList> kFlags{
      {kMaxTokens, kImage, kMmproj}, chat_flags(), tool_flags(), sampling_flags(),
      speculation_flags(),           model_flags()};
  return kFlags;
}

Arguments with_flag(const Arguments& arguments, std::string_view name,
                    const std::optional<std::string>& value) {
  std::vector<std::string> words;
  const auto add = [&](const Flag& flag, const std::string& text) {
    // After =, a value may look like a flag, but cannot be empty.
    words.push_back(fmt::format("--{}{}{}", flag.name, text.empty() ? "" : "=", text));
    if (text.empty() && !flag.value.empty()) words.emplace_back();
  };
  for (const FlagList& list : chat_command_flags()) {
    for (const Flag& flag : list) {
      if (flag.name == name) {
        if (value) add(flag, *value);
      } else if (flag.value.empty()) {
        if (arguments.has(flag)) add(flag, "");
      } else {
        for (const std::string& text : arguments.all(flag)) add(flag, text);
      }
    }
  }
  return {chat_command_flags(), words, arguments.command()};
}

ChatSetup::ChatSetup(Arguments given) : arguments(std::move(given)) {
  check_sampling_flags(arguments);
  model = replying_model_options(arguments);
  pictures = user_pictures(arguments, model);
  // So that a mistake in these is refused before any download.
  chat_options(arguments);
  arguments.count(kMaxTokens, 0);
  source = user_template(arguments);
  tools = local_tools(arguments);
}

ChatModel::ChatModel(const ChatSetup& setup, Log log, const std::function<void()>& on_found)
    : model(setup.model, std::move(log)),
      prompter(model, setup.source),
      chat(chat_options(setup.arguments)) {
  on_found();
  // So that a bad picture is refused before the user has typed.
  if (!setup.pictures.empty()) check_pictures(setup.pictures);
  reply = reply_options(setup.arguments, model, stored_model(setup.arguments));
  dialogue.emplace(model, prompter, chat, reply, setup.tools);
}

void ChatModel::check_pictures(std::span<const PictureFile> pictures) {
  prompter.chat(make_request(chat, ".", pictures));
}

void ChatModel::adopt(const Arguments& arguments) {
  ChatOptions new_chat = chat_options(arguments);
  ReplyOptions new_reply = reply_options(arguments, model, stored_model(arguments));
  dialogue->set_options(new_chat, new_reply);
  chat = std::move(new_chat);
  reply = std::move(new_reply);
}

}  // namespace tensai::cli
