#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensai {

// Ends a text before the first stop string to be completed in it, however the text is cut into
// pieces.
class StopStrings {
 public:
  // None may be empty.
  explicit StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {}

  // Returns what can no longer be part of a stop string. Not to be called once one is found.
  std::string push(std::string_view piece);
  // What was held back, at the end of the text.
  std::string finish();

  const std::string& held() const { return held_; }
  // Empty until one is.
  const std::string& found() const { return found_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  std::string found_;
};

// Where an unfinished `marker` starts at the end of `text`, or else the size of the text.
size_t unfinished_start(std::string_view text, std::string_view marker);

}  // namespace tensai
