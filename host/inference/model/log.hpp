#pragma once

#include <functional>
#include <string_view>

namespace tensai {

// Where remarks go. Each call is one message, without a final newline.
struct Log {
  using Sink = std::function<void(std::string_view)>;

  Sink notice = [](std::string_view) {};  // what the user must be told
  Sink detail = [](std::string_view) {};  // what `-v` tells
};

}  // namespace tensai
