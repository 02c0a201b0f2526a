// Pictures in the three APIs' content. Only their bytes are taken: a client can make this server
// fetch no URL and open no file.
#pragma once

#include "host/server/http/fields.hpp"
#include "host/text/chat/chat_request.hpp"

namespace tensai {

bool is_picture_part(const Field& part);
// Nothing if the part only refers to its picture.
std::optional<PictureFile> picture_in(const Field& part);

}  // namespace tensai
