#include "cli/chat/slash_commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "cli/chat/completions.hpp"
#include "cli/command.hpp"
#include "host/core/support/fail.hpp"
#include "host/inference/model/sampling.hpp"
#include "host/models/hub/suggestion.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::cli {
namespace {

struct Call {
  std::string text;  // after the command's name
  OpenChat& chat;
  ChatScreen& screen;
};

struct SlashCommand {
  std::string_view name;
  std::string_view operand;
  std::string_view help;  // empty for another name of a command
  void (*run)(const Call&);
  Completions (*complete)(std::string_view start) = nullptr;
};

std::span<const SlashCommand> slash_commands();

// The first word, and the rest.
std::pair<std::string, std::string> split_word(std::string_view text) {
  const size_t end = std::min(text.find_first_of(" \t\n"), text.size());
  return {std::string(text.substr(0, end)),
          std::string(unicode::trim_end(unicode::trim_start(text.substr(end))))};
}

std::string count_of(size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

void show_help(const Call& call) {
  Table rows;
  for (const SlashCommand& command : slash_commands()) {
    if (!command.help.empty())
      rows.push_back(
          {fmt::format("{} {}", command.name, command.operand), std::string(command.help)});
  }
  call.screen.tell_table(rows);
  call.screen.tell("");
  call.screen.tell_table({{"Alt-Enter", "start a new line in the message"},
                          {R"(""")", "open and close a message of several lines"},
                          {"Tab", "complete a command, a model's name or a path"},
                          {"Up, Down, Ctrl-R", "go through earlier messages, or search them"},
                          {"Ctrl-C", "stop a reply, or abandon a message"},
                          {"Ctrl-D", "end the chat"}});
}

void clear_chat(const Call& call) {
  call.chat.clear();
  call.screen.tell("This is a new chat.");
}

void set_system(const Call& call) {
  if (!call.text.empty()) call.chat.set_flag("system", call.text == "off" ? "" : call.text);
  const std::string& system = call.chat.options().system;
  call.screen.tell(system.empty()      ? "There is no system message, unless the template has one."
                   : call.text.empty() ? system
                                       : "The system message is set.");
}

void set_model(const Call& call) {
  if (!call.text.empty()) call.chat.switch_model(typed_path(call.text));
  call.screen.tell(fmt::format("The model is {}.", call.chat.setup().model.reference));
}

std::string_view describe_think(std::optional<bool> think) {
  return !think ? "as the model chooses, and hidden" : *think ? "on, and shown" : "off";
}

void set_think(const Call& call) {
  std::optional<bool> think;
  if (call.text.empty()) {
    think = !call.chat.options().think.value_or(false);
  } else if (call.text == "on" || call.text == "off") {
    think = call.text == "on";
  } else if (call.text != "auto") {
    fail("/think takes on, off or auto");
  }
  call.chat.set_think(think);
  call.screen.tell(fmt::format("Thinking is {}.", describe_think(think)));
}

void attach_picture(const Call& call) {
  if (call.text == "off") {
    call.chat.detach();
  } else if (!call.text.empty()) {
    call.chat.attach(typed_path(call.text));
  }
  const std::vector<PictureFile>& pictures = call.chat.setup().pictures;
  const auto names = pictures | std::views::transform(&PictureFile::origin);
  call.screen.tell(pictures.empty()
                       ? "The next message has no picture."
                       : fmt::format("The next message has {}.", fmt::join(names, ", ")));
}

template <bool may_replace>
void save(const Call& call) {
  const auto path = call.chat.save(call.text.empty() ? "" : chat_path(call.text), may_replace);
  call.screen.tell(
      fmt::format("Saved {} to {}.", count_of(call.chat.turns().size(), "turn"), path.string()));
}

void load(const Call& call) {
  if (call.text.empty()) {
    const std::vector<std::string> names = saved_chat_names();
    return call.screen.tell(names.empty() ? "No chat has been saved under a name."
                                          : fmt::format("Saved chats: {}", fmt::join(names, ", ")));
  }
  const std::filesystem::path path = chat_path(call.text);
  if (std::error_code error; !std::filesystem::exists(path, error) && !error)
    fail("there is no {}: /load lists the saved chats, and /model changes the model",
         path.string());
  const std::string model = call.chat.load(path);
  const std::vector<ChatTurn>& turns = call.chat.turns();
  constexpr size_t kRecalledTurns = 2;
  call.screen.tell("");
  for (const ChatTurn& turn : std::span(turns).last(std::min(turns.size(), kRecalledTurns)))
    call.screen.recall(turn);
  call.screen.tell(
      fmt::format("Loaded {} from {}.", count_of(turns.size(), "turn"), path.string()));
  if (!model.empty() && model != call.chat.setup().model.reference)
    call.screen.tell(fmt::format("It was saved with another model. To use that: /model {}", model));
}

void show_settings(const Call& call) {
  const ChatModel& model = call.chat.model();
  call.screen.tell_table(
      {{"model", call.chat.setup().model.reference},
       {"context", count_of(model.model.plan().context, "token")},
       {"turns", std::to_string(call.chat.turns().size())},
       {"thinking", std::string(describe_think(model.chat.think))},
       {"sampling",
        fmt::format("{} -n {}", describe_sampling(model.reply.sampling), model.reply.max_tokens)},
       {"system", model.chat.system.empty() ? "none" : model.chat.system}});
}

// The flags that /set changes, each with Ollama's name for it.
constexpr std::pair<std::string_view, std::string_view> kSettings[]{
    {"temp", "temperature"},
    {"topp", "top_p"},
    {"topk", "top_k"},
    {"minp", "min_p"},
    {"seed", "seed"},
    {"repeat", "repeat_penalty"},
    {"repeat-last", "repeat_last_n"},
    {"frequency", "frequency_penalty"},
    {"presence", "presence_penalty"},
    {"n", "num_predict"},
    {"ctx", "num_ctx"}};

void set_setting(const Call& call) {
  const auto [name, value] = split_word(call.text);
  const auto with = [&](std::string text) { return Call{std::move(text), call.chat, call.screen}; };
  if (name == "parameter" && !value.starts_with(name)) return set_setting(with(value));
  if (name == "system") return set_system(with(value));
  if (name == "think" && value.empty()) return set_think(with("on"));
  if (name == "think") return set_think(with(value));
  if (name == "nothink") return set_think(with("off"));
  if (name == "verbose" || name == "quiet") {
    call.chat.shows_cost = name == "verbose";
    return call.screen.tell(
        fmt::format("Each reply's speed is {}.", call.chat.shows_cost ? "shown" : "not shown"));
  }
  for (const auto& [flag, other_name] : kSettings) {
    if (value.empty() || (name != flag && name != fmt::format("-{}", flag) && name != other_name))
      continue;
    call.chat.set_flag(flag, value);
    return call.screen.tell(fmt::format("-{} is {}.", flag, value));
  }
  fail("/set takes verbose, quiet, or a value for one of: {}",
       fmt::join(kSettings | std::views::keys, ", "));
}

void list_models(const Call& /*call*/) {
  const Command& command = find_command("list");
  command.run(Arguments(command.flags, {}, command.name));
}

void say_goodbye(const Call& /*call*/) { throw Goodbye(); }

std::span<const SlashCommand> slash_commands() {
  static constexpr SlashCommand kCommands[]{
      {"/clear", "", "start a new chat with the same settings", clear_chat},
      {"/retry", "", "answer the last message again", [](const Call& call) { call.chat.retry(); }},
      {"/system", "[TEXT|off]", "show or set the system message", set_system},
      {"/model", "[NAME]", "go on with another model", set_model, complete_model},
      {"/list", "", "list the models on this machine", list_models},
      {"/think", "[on|off|auto]", "ask for reasoning and show it, or ask for none", set_think},
      {"/image", "[FILE|off]", "add a picture to the next message", attach_picture, complete_path},
      {"/save", "[NAME|FILE]", "save the chat; /save! replaces another one", save<false>,
       complete_chat},
      {"/load", "[NAME|FILE]", "go on with a saved chat, or list them", load, complete_chat},
      {"/set", "NAME VALUE", "change a setting, as in /set temp 0.7", set_setting},
      {"/show", "", "show the settings", show_settings},
      {"/help", "", "show this", show_help},
      {"/bye", "", "end the chat", say_goodbye},
      {"/save!", "[NAME|FILE]", "", save<true>, complete_chat},
      {"/?", "", "", show_help},
      {"/exit", "", "", say_goodbye},
      {"/quit", "", "", say_goodbye}};
  return kCommands;
}

const SlashCommand* find_slash_command(std::string_view name) {
  const auto found = std::ranges::find(slash_commands(), name, &SlashCommand::name);
  return found == slash_commands().end() ? nullptr : &*found;
}

}  // namespace

bool run_slash_command(std::string_view message, OpenChat& chat, ChatScreen& screen) {
  if (!message.starts_with('/')) return false;
  auto [name, text] = split_word(message);
  // A path, a comment, a model's own /no_think and the first line of a paste are no commands.
  const bool takes_lines = name == "/system" || (name == "/set" && text.starts_with("system"));
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz?!", 1) != name.npos ||
      (message.contains('\n') && !takes_lines)) {
    return false;
  }
  const SlashCommand* command = find_slash_command(name);
  if (command == nullptr) {
    std::vector<std::string> known;
    for (const SlashCommand& each : slash_commands()) known.emplace_back(each.name);
    fail("there is no command {}{}: see /help, or put a space before it to send it", name,
         did_you_mean(closest_word(name, known)));
  }
  const bool changes_chat = command->run != show_help && command->run != show_settings;
  if (command->operand.empty() && !text.empty() && changes_chat) fail("{} stands alone", name);
  command->run({std::move(text), chat, screen});
  return true;
}

std::vector<std::string> complete_slash_command(std::string_view start) {
  std::vector<std::string> lines;
  const size_t space = start.find(' ');
  if (space == start.npos) {
    for (const SlashCommand& command : slash_commands()) {
      if (!command.help.empty() && command.name.starts_with(start))
        lines.push_back(fmt::format("{}{}", command.name, command.operand.empty() ? "" : " "));
    }
    return lines;
  }
  const SlashCommand* command = find_slash_command(start.substr(0, space));
  if (command == nullptr || command->complete == nullptr) return lines;
  const std::string_view operand = start.substr(space + 1);
  for (const std::string& whole : command->complete(operand)) {
    if (whole.starts_with(operand) && unicode::is_valid(whole))
      lines.push_back(fmt::format("{} {}", command->name, whole));
  }
  std::ranges::sort(lines);
  lines.erase(std::ranges::unique(lines).begin(), lines.end());
  return lines;
}

}  // namespace tensai::cli
