#include "cli/chat/open_chat.hpp"

#include <algorithm>
#include <ranges>

#include "cli/input.hpp"
#include "cli/model_flags.hpp"
#include "cli/picture_flags.hpp"
#include "cli/reply_flags.hpp"
#include "cli/terminal.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/catalog/supported_model.hpp"

namespace tensai::cli {
namespace {

// For another answer in a chat that is greedy, and so would give the same one.
constexpr float kRetryTemperature = 0.8F;

bool has_pictures(const std::vector<ChatTurn>& turns) {
  return std::ranges::any_of(turns | std::views::join,
                             [](const ChatMessage& message) { return !message.pictures.empty(); });
}

Arguments with_think(const Arguments& arguments, std::optional<bool> think) {
  const Arguments neither = with_flag(with_flag(arguments, "think", {}), "nothink", {});
  return think ? with_flag(neither, *think ? "think" : "nothink", "") : neither;
}

void stop_if_interrupted() {
  if (Interrupt::happened()) fail("stopped; the chat is as it was");
}

// Ahead of opening the model, which could not be stopped.
void download(const std::string& name, const ModelOptions& options) {
  const Interrupt while_downloading(Interrupt::Second::ends_program);
  HubOptions hub = screening_options(options.plugin_folders);
  hub.progress = [show = hub.progress](const DownloadProgress& progress) {
    if (show) show(progress);
    if (!progress.finished) stop_if_interrupted();
  };
  resolve_model(name, ModelFiles::all, hub);
  stop_if_interrupted();
}

// Finds what is wrong with most models without reading their weights.
void try_without_weights(const ChatSetup& setup, bool chat_has_pictures) {
  OpenedModel model(setup.model, {});
  choose_template(model.checkpoint(), setup.source);
  if (model.vision() != nullptr) return;
  if (chat_has_pictures) {
    fail("{} takes no pictures, and this chat has some: /clear starts one without",
         setup.model.reference);
  }
  if (setup.model.takes_pictures) refuse_pictures();
}

}  // namespace

OpenChat::OpenChat(ChatSetup setup, ChatScreen& screen)
    : screen_(screen),
      log_(screen.log(setup.arguments.has(kVerbose))),
      first_(setup),
      setup_(std::move(setup)) {
  open(setup_);
}

void OpenChat::say(const std::string& text) {
  unanswered_ = text;
  take_turn([&](const Listener& listener) {
    DialogueTurn turn = model().dialogue->say(text, listener, setup_.pictures);
    if (turn.is_kept) {
      unanswered_.reset();
      detach();
    }
    return turn;
  });
}

void OpenChat::retry() {
  if (unanswered_) return say(std::string(*unanswered_));
  if (turns().empty()) fail("there is no message to answer again");
  SamplingOptions sampling = model().reply.sampling;
  if (sampling.temperature == 0) sampling.temperature = kRetryTemperature;
  if (sampling.seed) *sampling.seed += ++retries_;
  take_turn(
      [&](const Listener& listener) { return model().dialogue->answer_again(listener, sampling); });
}

void OpenChat::take_turn(const std::function<DialogueTurn(const Listener&)>& answer) {
  model();
  const Interrupt during_reply;
  const DialogueTurn turn = answer(screen_.start_reply(options_.think.value_or(false)));
  screen_.rest();
  report(turn, {log_.notice, shows_cost ? log_.notice : log_.detail});
}

void OpenChat::clear() {
  if (model_) model_->dialogue->restart(options_, {});
  idle_turns_.clear();
  unanswered_.reset();
  file_ = {};
  detach();
}

void OpenChat::set_flag(std::string_view name, const std::string& value) {
  Arguments arguments = with_flag(setup_.arguments, name, value);
  const size_t context = model_options(arguments).plan.context;
  if (name != "ctx") return adopt(std::move(arguments));
  ChatSetup setup = setup_;
  setup.arguments = std::move(arguments);
  setup.model.plan.context = context;
  reopen(std::move(setup));
}

void OpenChat::set_think(std::optional<bool> think) { adopt(with_think(setup_.arguments, think)); }

void OpenChat::adopt(Arguments arguments) {
  model().adopt(arguments);
  options_ = model_->chat;
  setup_.arguments = std::move(arguments);
}

void OpenChat::switch_model(const std::string& name) {
  download(name, setup_.model);
  Arguments arguments = with_flag(setup_.arguments, kModel.name, name);
  // The pictures have been read, and the rest was meant for the first model.
  for (const char* flag : {"image", "mmproj", "chat-template", "draft", "lora"})
    arguments = with_flag(arguments, flag, {});
  ChatSetup setup(std::move(arguments));
  if (name == first_.model.reference) {
    const size_t context = setup.model.plan.context;
    setup.model = first_.model;
    setup.model.plan.context = context;
    setup.model.takes_pictures = false;
    setup.source = first_.source;
  }
  setup.pictures = setup_.pictures;
  reopen(std::move(setup));
}

void OpenChat::attach(const std::filesystem::path& picture) {
  const PictureFile file{picture, std::make_shared<const std::string>(read_bytes(picture))};
  open_for_pictures();
  model().check_pictures({&file, 1});
  setup_.pictures.push_back(file);
}

std::filesystem::path OpenChat::save(const std::filesystem::path& path, bool may_replace) {
  if (path.empty() && file_.path.empty()) fail("give the chat a name, as in /save notes");
  file_ = save_chat({setup_.model.reference, options_, turns()}, path.empty() ? file_.path : path,
                    file_, may_replace);
  return file_.path;
}

std::string OpenChat::load(const std::filesystem::path& path) {
  auto [saved, file] = load_chat(path);
  Arguments arguments = with_think(with_flag(setup_.arguments, kSystem.name, saved.options.system),
                                   saved.options.think);
  try {
    if (has_pictures(saved.turns)) open_for_pictures();
    model().dialogue->restart(chat_options(arguments), std::move(saved.turns));
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.native()))
      fail("cannot load {}", error.what());
    fail("cannot load {}: {}", path.string(), error.what());
  }
  adopt(std::move(arguments));
  unanswered_.reset();
  detach();
  file_ = std::move(file);
  return std::move(saved.model);
}

const std::vector<ChatTurn>& OpenChat::turns() const {
  return model_ ? model_->dialogue->turns() : idle_turns_;
}

ChatModel& OpenChat::model() {
  if (!model_) open(setup_);
  return *model_;
}

void OpenChat::open_for_pictures() {
  if (model().model.vision() != nullptr) return;
  ChatSetup setup = setup_;
  setup.model.takes_pictures = true;
  reopen(std::move(setup));
}

void OpenChat::reopen(ChatSetup setup) {
  const Interrupt while_loading(Interrupt::Second::ends_program);
  const bool chat_has_pictures = has_pictures(turns()) || !setup.pictures.empty();
  setup.model.takes_pictures |= chat_has_pictures;
  try_without_weights(setup, chat_has_pictures);
  stop_if_interrupted();
  // The old one goes first, or the new one would be fitted into the memory that it leaves.
  if (model_) idle_turns_ = turns();
  model_.reset();
  open(setup);
  setup_ = std::move(setup);
}

void OpenChat::open(const ChatSetup& setup) {
  ChatSetup logged = setup;
  logged.model.plan.cache.detail = log_.detail;
  auto opened = std::make_unique<ChatModel>(
      logged, log_, [&] { screen_.show_activity("Loading " + setup.model.reference); });
  if (!idle_turns_.empty()) opened->dialogue->restart(opened->chat, idle_turns_);
  screen_.rest();
  options_ = opened->chat;
  model_ = std::move(opened);
  idle_turns_.clear();
}

}  // namespace tensai::cli
