#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace tensai {

// A failure whose message is meant for the user: it names the cause and, if there is one, the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A device is gone for as long as the process lives.
class DeviceLost : public Error {
 public:
  using Error::Error;
};

// Joins anything printable into a string.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

}  // namespace tensai
