#include "cli/chat/chat_files.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "cli/input.hpp"
#include "host/core/platform/atomic_file.hpp"
#include "host/core/support/fail.hpp"
#include "registry/folders.hpp"

namespace tensai::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kChatExtension = ".json";

// Empty if the user has no home.
fs::path chats_folder() {
  const fs::path data = user_data_folder();
  return data.is_absolute() ? data / "chats" : "";
}

void make_private_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

// A link stands for the file that it leads to.
ChatFile file_at(const fs::path& path) {
  std::error_code absent;
  const fs::path real = fs::canonical(path, absent);
  return {absent ? path : real, fs::last_write_time(path, absent)};
}

bool is_saved_chat(const fs::path& path) {
  try {
    return !load_chat(path).first.is_foreign;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

fs::path typed_path(std::string_view typed) {
  std::string text(typed);
  std::error_code ignored;
  if (text.size() > 2 && (text[0] == '\'' || text[0] == '"') && text.ends_with(text[0])) {
    text = text.substr(1, text.size() - 2);
  } else if (!fs::exists(text, ignored)) {
    for (size_t at = 0; (at = text.find('\\', at)) != text.npos; ++at) text.erase(at, 1);
  }
  const char* home = std::getenv("HOME");
  if (text.starts_with("~/") && home != nullptr) return fs::path(home) / text.substr(2);
  return text == "-" ? "./-" : text;
}

fs::path chat_path(std::string_view name) {
  std::string path = typed_path(name);
  if (path.contains('/') || path.ends_with(kChatExtension)) return path;
  if (chats_folder().empty()) fail("there is no folder for chats: set HOME, or give a path");
  return chats_folder() / (path + std::string(kChatExtension));
}

std::vector<std::string> saved_chat_names() {
  std::vector<std::pair<fs::file_time_type, std::string>> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(chats_folder(), ignored)) {
    if (entry.path().extension() == kChatExtension)
      found.emplace_back(entry.last_write_time(ignored), entry.path().stem());
  }
  std::ranges::sort(found, std::greater());
  return found | std::views::values | std::ranges::to<std::vector>();
}

ChatFile save_chat(const SavedChat& chat, const fs::path& path, const ChatFile& own,
                   bool may_replace) {
  const ChatFile target = file_at(path);
  std::error_code ignored;
  if (target != own && fs::exists(fs::symlink_status(path, ignored))) {
    if (!is_saved_chat(path))
      fail("{} exists and is not a saved chat: choose another name", path.string());
    if (!may_replace) {
      fail("{} {}: choose another name, or replace it with /save!", path.string(),
           target.path == own.path ? "has been changed by another program" : "holds another chat");
    }
  }
  const std::string json = write_saved_chat(chat);
  if (json.size() > kMostMebibytes << 20)
    fail("cannot write {}: a chat of more than {} MiB could not be loaded", path.string(),
         kMostMebibytes);
  if (!chats_folder().empty() && path.parent_path() == chats_folder())
    make_private_folder(chats_folder());
  AtomicFile file(target.path, json.size(), kOwnerOnly);
  file.write(0, std::as_bytes(std::span(json)));
  file.commit();
  return file_at(path);
}

std::pair<SavedChat, ChatFile> load_chat(const fs::path& path) {
  // Opening a pipe would wait for its writer.
  std::error_code ignored;
  if (fs::is_other(path, ignored)) fail("cannot load {}: it is not a file", path.string());
  const ChatFile file = file_at(path);
  SavedChat chat = read_saved_chat(read_text(path), path);
  const bool is_own = !chat.is_foreign;
  return {std::move(chat), is_own ? file : ChatFile()};
}

}  // namespace tensai::cli
