#include "host/tools/json_call.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "host/constraint/spelling.hpp"

namespace tensai {
namespace {

SchemaJson parse_or_discard(std::string_view json) {
  return SchemaJson::parse(json, nullptr, false);
}

std::optional<std::string> string_in(std::string_view json) {
  if (!json.starts_with('"')) return std::nullopt;
  const SchemaJson value = parse_or_discard(json);
  return value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
}

class JsonCallReader : public CallReader {
 public:
  explicit JsonCallReader(const Declarations* only) : only_(only) {}

  Progress read(Input& input, Events& events) override {
    while (true) {
      const bool scanning = state_ == State::key || state_ == State::value;
      if (!(scanning ? scan(input, events) : input.skip_space())) {
        return input.ended && !input.cut_short ? close(events) : Progress::more;
      }
      const bool goes_on = scanning ? use_scanned() : read_punctuation(input, events);
      if (!goes_on) return close(events);
    }
  }

 private:
  enum class State { open, before_key, key, colon, before_value, value, after_value };

  bool at_arguments() const { return !begun_ && (key_ == "arguments" || key_ == "parameters"); }
  bool is_named() const { return !name_.empty() && (only_ == nullptr || only_->contains(name_)); }

  bool scan(Input& input, Events& events) {
    const bool complete = scanner_.scan(input, scanned_);
    if (streaming_) events.arguments(std::exchange(scanned_, {}));
    streaming_ &= !complete;
    return complete;
  }

  bool use_scanned() {
    const std::string json = std::exchange(scanned_, {});
    if (state_ == State::key) {
      state_ = State::colon;
      key_ = string_in(json).value_or("");
      return begun_ || at_arguments() || key_ == "name" || key_ == "id" || key_ == "type";
    }
    state_ = State::after_value;
    if (at_arguments()) arguments_ = json == "null" ? "{}" : string_in(json).value_or(json);
    if (begun_ || key_ != "name") return true;
    name_ = string_in(json).value_or("");
    return is_named();
  }

  bool read_punctuation(Input& input, Events& events) {
    const auto expect = [&](std::string_view mark, State next) {
      state_ = next;
      return input.take(mark) == Match::yes;
    };
    switch (state_) {
      case State::open:
        return expect("{", State::before_key);
      case State::colon:
        return expect(":", State::before_value);
      case State::before_value:
        if (at_arguments() && is_named() && input.text[0] == '{') {
          events.begin_call(name_);
          begun_ = streaming_ = true;
        }
        state_ = State::value;
        return true;
      default:
        closed_ = input.take("}") == Match::yes;
        if (closed_) return false;
        if (state_ == State::after_value) return expect(",", State::before_key);
        state_ = State::key;
        return input.text[0] == '"';
    }
  }

  Progress close(Events& events) {
    if (begun_) return Progress::done;
    if (closed_ && only_ == nullptr && !arguments_) arguments_ = "{}";
    if (!is_named() || !arguments_ || !arguments_->starts_with('{')) return Progress::not_a_call;
    events.begin_call(name_);
    events.arguments(*arguments_);
    return Progress::done;
  }

  const Declarations* only_;
  State state_ = State::open;
  ValueScanner scanner_;
  std::string scanned_;
  std::string key_;
  std::string name_;
  std::optional<std::string> arguments_;  // if they could not be streamed
  bool begun_ = false;
  bool streaming_ = false;
  bool closed_ = false;
};

}  // namespace

bool ValueScanner::scan(Input& input, std::string& json) {
  while (!input.text.empty()) {
    const char byte = input.text[0];
    const bool ends_scalar = depth_ == 0 && mentions(",}] \t\r\n", {&byte, 1});
    if (!in_string_ && (byte == '<' || ends_scalar)) return true;
    const std::string_view taken = input.take_bytes(1);
    json += in_string_ && static_cast<unsigned char>(byte) < ' ' ? json_escape(taken) : taken;
    if (std::exchange(escaped_, false)) continue;
    if (byte == '"') {
      in_string_ = !in_string_;
      if (!in_string_ && depth_ == 0) return true;
    } else if (in_string_) {
      escaped_ = byte == '\\';
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if ((byte == '}' || byte == ']') && --depth_ == 0) {
      return true;
    }
  }
  return false;
}

CallReader::Progress ArgumentsReader::read(Input& input, Events& events) {
  if (!has_text_) input.skip_space();
  std::string json;
  const bool complete = scanner_.scan(input, json) || (input.ended && !input.cut_short);
  has_text_ |= !json.empty();
  events.arguments(complete && !has_text_ ? "{}" : json);
  return complete ? Progress::done : Progress::more;
}

std::string typed_json(std::string_view text, Types types) {
  Input trimmed{text.substr(0, text.find_last_not_of(kWhiteSpace) + 1)};
  trimmed.skip_space();
  std::string_view json = trimmed.text;
  if (json == "True") json = "true";
  if (json == "False") json = "false";
  if (json == "None") json = "null";
  // nlohmann skips a BOM, and stops at a zero.
  if (!json.starts_with("\uFEFF") && json.find('\0') == json.npos && SchemaJson::accept(json)) {
    const Types container = json[0] == '{' ? kObjectType : kArrayType;
    const Types type =
        json[0] == '{' || json[0] == '[' ? container : type_of(parse_or_discard(json));
    if ((type & types) != 0) return std::string(json);
  }
  return '"' + json_escape(text) + '"';
}

std::unique_ptr<CallReader> marked_json_call() { return std::make_unique<JsonCallReader>(nullptr); }

std::unique_ptr<CallReader> unmarked_json_call(const Declarations& tools) {
  return std::make_unique<JsonCallReader>(&tools);
}

Rule json_call_rule(Rules& rules, std::string_view name, Rule arguments,
                    std::string_view arguments_key) {
  const std::string start =
      R"({"name": ")" + json_escape(name) + R"(", ")" + std::string(arguments_key) + R"(": )";
  return rules.sequence({rules.literal(start), arguments, rules.literal("}")});
}

}  // namespace tensai
