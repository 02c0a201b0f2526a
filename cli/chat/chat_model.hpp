#pragma once

#include "cli/arguments.hpp"
#include "host/inference/generate/dialogue.hpp"

namespace tensai::cli {

// All that `chat` takes.
const std::vector<FlagList>& chat_command_flags();

// The same command line, but with the flag `name` given once with `value`, or else not at all.
Arguments with_flag(const Arguments& arguments, std::string_view name,
                    const std::optional<std::string>& value);

// What `chat`'s flags say, with the files that they name.
struct ChatSetup {
  explicit ChatSetup(Arguments given);

  Arguments arguments;
  ModelOptions model;
  std::vector<PictureFile> pictures;  // for the next turn
  std::optional<TemplateSource> source;
  std::vector<LocalTool> tools;
};

// A model that is ready to reply.
struct ChatModel {
  // `on_found` is called once the model is on this machine, before its weights are read.
  ChatModel(const ChatSetup& setup, Log log, const std::function<void()>& on_found = [] {});

  // Fails if the model cannot read one of them.
  void check_pictures(std::span<const PictureFile> pictures);
  // Takes the system message, the thinking and the sampling from other flags, or else fails.
  void adopt(const Arguments& arguments);

  OpenedModel model;
  Prompter prompter;
  ChatOptions chat;
  ReplyOptions reply;
  std::optional<Dialogue> dialogue;  // set by the constructor
};

}  // namespace tensai::cli
