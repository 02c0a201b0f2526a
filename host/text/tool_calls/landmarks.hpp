// What the reader of a reply looks out for, outside the calls themselves.
#pragma once

#include <string>
#include <vector>

#include "host/text/tool_calls/convention.hpp"

namespace tensai {

// A way in which a call may start.
struct Start {
  enum class Where {
    anywhere,
    first,  // at the start of the answer, or after a call
    alone,  // the same, but only in an answer that is nothing but calls
  };

  std::string pattern;
  Where where;
  bool marked = false;       // it shows by itself that this is a call
  bool starts_head = false;  // as every call after the first does
  bool is_object = false;
};

// The convention's own way first, and then each that leaves out some of its markers.
std::vector<Start> starts_of(const Convention& convention);
// The patterns that may stand after a call without being text.
std::vector<std::string> fillers_of(const Convention& convention);
// The first marker after a call's arguments. Empty if there is none.
std::string stop_of(const Convention& convention);

}  // namespace tensai
