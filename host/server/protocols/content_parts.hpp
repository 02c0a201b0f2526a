// An agent sends its whole history with every request, so one part that was refused would end its
// work. Each part becomes text instead.
#pragma once

#include "host/server/http/fields.hpp"

namespace tensai {

// Empty if it states none.
std::string type_of_part(const Field& part);
// The text in a block, a part or an item of any type. If it has none, a line that says so. Plain
// data, which has no type, stands as its JSON.
std::string text_of_part(const Field& part);
// A string, or the texts of a list's parts on separate lines.
std::string text_of_parts(const Field& content);
// What a tool returned: either of those, or nothing.
std::string text_of_result(const Field& result);

// For a part of the message that is to be answered: fails for a picture, a sound or a file.
void refuse_media(const Field& part);

}  // namespace tensai
