#pragma once

#include "host/server/http/http.hpp"

namespace tensai {

// The chat page's file at this path, if there is one.
std::optional<HttpResponse> page_file(std::string_view path);

}  // namespace tensai
