// Reads one call of each shape.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/text/tool_calls/input.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {

// Gathers events, joining neighbours of one kind.
class Events {
 public:
  void add(ReplyEvent::Kind kind, std::string_view text);
  void begin_call(std::string_view name);
  void arguments(std::string_view json) { add(ReplyEvent::Kind::arguments, json); }
  void end_call() { is_call_open_ = false; }

  size_t calls() const { return calls_; }
  bool is_call_open() const { return is_call_open_; }
  std::vector<ReplyEvent> take();

 private:
  std::vector<ReplyEvent> events_;
  size_t calls_ = 0;
  bool is_call_open_ = false;
};

// What the readers of one reply share. It outlives them.
struct Reading {
  const Convention& convention;
  std::map<std::string, std::string, std::less<>> tools;  // each one's parameters, by its name
  std::string stop;     // the first marker after a call's arguments, if any
  bool strict = false;  // a grammar holds the calls, so there are no slips to mend
};

// Leaves in the input what it can't judge yet.
class CallReader {
 public:
  // Once a call has begun it is too late for not_a_call. At the end of the input, `more` means
  // `done` if one has begun, and not_a_call if none has. Arguments are left unfinished after `done`
  // if they have several readings, and after `unreadable`, which means that they have none.
  enum class Progress { more, done, unreadable, not_a_call };

  virtual ~CallReader() = default;
  virtual Progress read(Input& input, Events& events) = 0;
  // A reader that goes on from the same place. Only within a call's arguments.
  virtual std::unique_ptr<CallReader> fork() const = 0;
};

// Of a call that starts with `pattern`: all or the last part of what the convention has before the
// arguments, or before the object. Unless a marker shows that it is a call, it must name a declared
// tool and have arguments.
std::unique_ptr<CallReader> headed_call(const Reading& reading, std::string_view pattern,
                                        bool marked);
std::unique_ptr<CallReader> object_call(const Reading& reading, std::string_view pattern,
                                        bool marked);
// Of any message in the addressed shape, from its header on. An answer's text is left unread.
std::unique_ptr<CallReader> addressed_message(const Reading& reading);

// Of the arguments of a call that has begun.
std::unique_ptr<CallReader> literal_arguments(const Reading& reading);
std::unique_ptr<CallReader> tagged_arguments(const Reading& reading, std::string_view tool);

}  // namespace tensai
