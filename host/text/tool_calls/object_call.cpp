// {"name": "f", "arguments": {"k": "v"}}, with its members in any order.
#include <nlohmann/json.hpp>
#include <utility>

#include "host/text/tool_calls/call_reader.hpp"
#include "host/text/tool_calls/literal_reader.hpp"
#include "host/text/tool_calls/pattern.hpp"

namespace tensai {
namespace {

std::optional<std::string> string_in(std::string_view json) {
  if (!json.starts_with('"')) return std::nullopt;
  const SchemaJson value = SchemaJson::parse(json, nullptr, false);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

class ObjectCall : public CallReader {
 public:
  ObjectCall(const Reading& reading, std::string_view pattern, bool marked)
      : reading_(reading), pattern_(pattern), marked_(marked) {}

  Progress read(Input& input, Events& events) override {
    if (state_ == State::before_object) {
      Holes unused;
      const Match match = take_pattern(input, std::string(pattern_) + '{', unused);
      if (match != Match::yes) return match == Match::no ? Progress::not_a_call : Progress::more;
      state_ = State::before_key;
    }
    while (true) {
      const Match goes_on = literal_ ? read_literal(input, events) : read_mark(input, events);
      if (goes_on == Match::undecided) return Progress::more;
      if (goes_on == Match::no) return is_unreadable_ ? Progress::unreadable : close(events);
    }
  }

  std::unique_ptr<CallReader> fork() const override { return std::make_unique<ObjectCall>(*this); }

 private:
  enum class State { before_object, before_key, key, colon, before_value, value };
  enum class Role { name, arguments, other, unknown };

  // The convention's own keys are told by what follows them in its head.
  Role role_of(const std::string& key) const {
    const std::string& head = reading_.convention.head;
    const size_t at = head.find('"' + key + "\":");
    const size_t value =
        at == std::string::npos ? at : head.find_first_not_of(" \"", at + key.size() + 3);
    if (key == "name" || (value != std::string::npos && head[value] == kNameHole))
      return Role::name;
    if (key == "arguments" || key == "parameters" || at != value) {
      return value == std::string::npos ? Role::arguments : Role::other;
    }
    return key == "id" || key == "type" ? Role::other : Role::unknown;
  }

  bool is_named() const { return !name_.empty() && (marked_ || reading_.tools.contains(name_)); }

  Match read_literal(Input& input, Events& events) {
    const LiteralReader::Progress progress = literal_->read(input, json_);
    const bool is_streaming = events.is_call_open();
    if (is_streaming) events.arguments(std::exchange(json_, {}));
    if (progress == LiteralReader::Progress::more) return Match::undecided;
    if (progress != LiteralReader::Progress::done) {
      is_unreadable_ = is_streaming && progress == LiteralReader::Progress::unreadable;
      arguments_ = "";
      return Match::no;
    }
    if (is_streaming) events.end_call();
    literal_.reset();
    return use(std::exchange(json_, {})) ? Match::yes : Match::no;
  }

  bool use(const std::string& json) {
    if (state_ == State::key) {
      state_ = State::colon;
      role_ = begun_ ? Role::other : role_of(string_in(json).value_or(""));
      if (role_ == Role::unknown) arguments_ = "";
      return role_ != Role::unknown;
    }
    state_ = State::before_key;
    if (role_ == Role::name) name_ = string_in(json).value_or("");
    if (role_ == Role::arguments && !begun_) {
      arguments_ = json == "null" ? "{}" : typed_json(string_in(json).value_or(json), kAnyType);
    }
    return role_ != Role::name || is_named();
  }

  Match read_mark(Input& input, Events& events) {
    if (!input.skip_space()) return input.ended && !input.cut_short ? Match::no : Match::undecided;
    if (state_ == State::colon) {
      state_ = State::before_value;
      return input.take(":");
    }
    if (state_ == State::before_value) {
      if (role_ == Role::arguments && is_named() && input.text[0] == '{') {
        events.begin_call(name_);
        begun_ = true;
      }
    } else if (input.take(",") == Match::yes) {
      return Match::yes;
    } else if (input.text[0] != '"' && input.text[0] != '\'') {
      closed_ = input.take("}") == Match::yes;
      return Match::no;
    }
    state_ = state_ == State::before_key ? State::key : State::value;
    literal_.emplace("", reading_.stop);
    return Match::yes;
  }

  Progress close(Events& events) {
    if (begun_) return Progress::done;
    if (closed_ && marked_ && !arguments_) arguments_ = "{}";
    if (!is_named() || !arguments_ || !arguments_->starts_with('{')) return Progress::not_a_call;
    events.begin_call(name_);
    events.arguments(*arguments_);
    events.end_call();
    return Progress::done;
  }

  const Reading& reading_;
  std::string_view pattern_;
  bool marked_;
  State state_ = State::before_object;
  Role role_ = Role::other;
  std::optional<LiteralReader> literal_;
  std::string json_;
  std::string name_;
  std::optional<std::string> arguments_;  // if they could not be streamed; empty if they are no use
  bool begun_ = false;
  bool closed_ = false;
  bool is_unreadable_ = false;
};

}  // namespace

std::unique_ptr<CallReader> object_call(const Reading& reading, std::string_view pattern,
                                        bool marked) {
  return std::make_unique<ObjectCall>(reading, pattern, marked);
}

}  // namespace tensai
