#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensai::cli {

// Pastes that the line editor shows only by a label, such as "[paste 1: 120 lines]". They are kept
// for as long as its history.
class Pastes {
 public:
  // Returns the label, which is ASCII.
  std::string add(std::string text);
  // The bytes of the label that `text` ends with, or 0.
  size_t label_at_end(std::string_view text) const;
  std::string expand(std::string_view line) const;

 private:
  struct Paste {
    std::string label;
    std::string text;
  };

  std::vector<Paste> pastes_;
};

}  // namespace tensai::cli
