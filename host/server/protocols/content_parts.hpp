// An agent sends its whole history with every request, so one part that was refused would end its
// work. Each part that the model cannot be shown becomes text instead.
#pragma once

#include "host/server/http/fields.hpp"
#include "host/text/chat/chat_request.hpp"

namespace tensai {

// Text, with pictures at places in it.
struct Content {
  std::string text;
  std::vector<ChatPicture> pictures;

  bool empty() const { return text.empty() && pictures.empty(); }
  // The separator goes only between two texts.
  void append(Content more, std::string_view separator);
};

// Empty if it states none.
std::string type_of_part(const Field& part);

struct ContentReader {
  bool takes_pictures = false;

  // What is in a block, a part or an item of any type. If that cannot be shown, a line that says
  // so. Plain data, which has no type, stands as its JSON.
  Content part(const Field& part) const;
  // A string, or a list's parts on separate lines.
  Content parts(const Field& content) const;
  // What a tool returned: either of those, or nothing.
  Content result(const Field& result) const { return result ? part(result) : Content(); }

  // For a part of the message that is to be answered: fails for a sound, a file or a picture that
  // the model would not get.
  void refuse_unseen(const Field& part) const;
};

}  // namespace tensai
