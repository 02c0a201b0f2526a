// Pictures in the APIs' content. Only their bytes are taken: a client can make this server
// fetch no URL and open no file.
#pragma once

#include "host/server/http/fields.hpp"
#include "host/text/chat/chat_request.hpp"

namespace tensai {

bool is_picture_part(const Field& part);
// False if the part only refers to its picture.
bool holds_picture(const Field& part);
// Of a part that does.
PictureFile picture_in(const Field& part);
// Of a string in base64, or a data URL.
PictureFile bare_picture(const Field& payload);

}  // namespace tensai
