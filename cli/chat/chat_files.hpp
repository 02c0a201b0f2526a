// Where chats are saved, and which files may be replaced.
#pragma once

#include <filesystem>

#include "cli/chat/saved_chat.hpp"

namespace tensai::cli {

// A path as it is typed or dragged into a terminal: perhaps quoted or with backslashes, or from ~/.
std::filesystem::path typed_path(std::string_view typed);

// A name without a slash or .json is one of the user's folder of chats. Any other is a path.
std::filesystem::path chat_path(std::string_view name);
// Those in that folder, the latest first.
std::vector<std::string> saved_chat_names();

// The file that the current chat was last saved to or loaded from.
struct ChatFile {
  std::filesystem::path path;  // empty for none
  std::filesystem::file_time_type written;

  bool operator==(const ChatFile&) const = default;
};

// The file is the user's alone, and appears whole. It replaces `own` if nobody has changed that,
// another saved chat only with `may_replace`, and never a file of another kind.
ChatFile save_chat(const SavedChat& chat, const std::filesystem::path& path, const ChatFile& own,
                   bool may_replace);

std::pair<SavedChat, ChatFile> load_chat(const std::filesystem::path& path);

}  // namespace tensai::cli
