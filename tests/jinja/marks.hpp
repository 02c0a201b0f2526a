#pragma once

#include <string>

#include "host/core/support/marked_text.hpp"

namespace tensai::test {

// The text, with the request's bytes in «quotes».
inline std::string show_marks(MarkedText marked) {
  for (auto range = marked.plain.rbegin(); range != marked.plain.rend(); ++range) {
    marked.text.insert(range->end, "»").insert(range->begin, "«");
  }
  return marked.text;
}

}  // namespace tensai::test
