// Each argument's text stands between tags, with no escapes, and its type is left to the schema.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/text/constraint/spelling.hpp"
#include "host/text/tool_calls/call_reader.hpp"
#include "host/text/tool_calls/literal_reader.hpp"
#include "host/text/tool_calls/pattern.hpp"

namespace tensai {
namespace {

class Parameters {
 public:
  explicit Parameters(std::string_view parameters) {
    try {
      schema_.emplace(parameters, effort_);
    } catch (const Error&) {
      schema_.emplace("{}", effort_);  // a faulty schema says nothing, and must not lose the reply
    }
  }

  // Nothing if the schema does not list it, or says nothing of its type.
  std::optional<Types> types_of(const std::string& key) {
    try {
      const Types types = schema_->types(schema_->property(schema_->root(), key));
      return types == kAnyType || types == 0 ? std::nullopt : std::optional(types);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

 private:
  Effort effort_;
  std::optional<Schema> schema_;
};

// Whether text that starts so may yet prove to be a value of these types.
bool may_become(std::string_view start, Types types) {
  Input input{start};
  if (!input.skip_space()) return types != 0;
  const char first = input.text[0];
  if (types == kAnyType) return true;
  if (first == '{' || first == '[') return (types & (kArrayType | kObjectType)) != 0;
  if (first == '-' || (first >= '0' && first <= '9')) return (types & kIntegerType) != 0;
  const bool is_short = input.text.find_last_not_of(kWhiteSpace) < std::string_view("false").size();
  return is_short && (types & (kNullType | kBooleanType)) != 0;
}

class TaggedArguments : public CallReader {
 public:
  TaggedArguments(const Reading& reading, std::string_view parameters)
      : reading_(reading),
        convention_(reading.convention),
        key_pattern_(convention_.key_open + kKeyHole + convention_.key_close),
        closer_(trimmed(convention_.value_close)),
        parameters_(std::make_shared<Parameters>(parameters)) {}

  Progress read(Input& input, Events& events) override {
    if (!std::exchange(opened_, true)) events.arguments("{");
    while (state_ == State::between || read_value(input, events)) {
      Holes holes;
      const Match key = take_pattern(input, key_pattern_, holes, true);
      if (key == Match::undecided) break;
      if (key == Match::no) {
        const Match opens = peek_pattern(input, convention_.key_open);
        const Match ends = peek_ending(input);
        if (opens == Match::undecided || ends == Match::undecided) break;
        if (opens == Match::yes || ends == Match::no) return Progress::unreadable;
        events.arguments("}");
        events.end_call();
        return Progress::done;
      }
      events.arguments(
          fmt::format("{}\"{}\": ", keys_.empty() ? "" : ", ", json_escape(holes.name)));
      keys_.insert(holes.name);
      types_ = other_types(holes);
      state_ = convention_.key_close.ends_with('\n') ? State::line_end : State::gathering;
    }
    return Progress::more;
  }

  std::unique_ptr<CallReader> fork() const override {
    return std::make_unique<TaggedArguments>(*this);
  }

 private:
  enum class State { between, line_end, gathering, streaming };
  // What the text at some place in a value is.
  enum class Place { text, undecided, end, doubtful_end };

  // Those that the value is read as if it can be. Otherwise it is a string.
  Types other_types(const Holes& holes) {
    const std::optional<Types> declared = parameters_->types_of(holes.name);
    if (declared && (*declared & kStringType) == 0) return kAnyType;
    const Types others = declared.value_or(kAnyType) & ~kStringType;
    if (!holes.word.empty()) return holes.word == convention_.string_word ? 0 : others;
    return declared ? others : kArrayType | kObjectType;
  }

  // Whether the call ends here, with one of its closing markers or with the reply.
  Match peek_ending(Input input) const {
    if (input.ended && !input.skip_space()) return input.cut_short ? Match::no : Match::yes;
    Match match = Match::no;
    const std::string closing = convention_.tail + convention_.close;
    for (const std::string_view atom : atoms_of(closing)) {
      if (is_marker(atom)) match = std::max(match, peek_pattern(input, atom));
    }
    return match;
  }

  // A value may hold its closing tag, which only counts before the next key or the call's end.
  Place judge_closer(Input input) const {
    const Match match = input.take(closer_);
    if (match != Match::yes) return match == Match::no ? Place::text : Place::undecided;
    const Match next = std::max(peek_pattern(input, convention_.key_open), peek_ending(input));
    if (next == Match::undecided) return Place::undecided;
    return next == Match::yes ? Place::end : Place::doubtful_end;
  }

  // Where the closing tag is missing, a line opens another of the tool's keys or the next call.
  Place judge_line(Input input) {
    Input rest = input;
    Holes holes;
    const Match key = take_pattern(rest, key_pattern_, holes);
    const std::string lead = convention_.head.substr(0, convention_.head.find(kNameHole));
    const Match ends = peek_ending(input);
    const Match next = ends == Match::yes ? peek_pattern(input, convention_.tail + lead) : ends;
    if (key == Match::undecided || next == Match::undecided) return Place::undecided;
    const bool is_new_key =
        key == Match::yes && !keys_.contains(holes.name) && parameters_->types_of(holes.name);
    if (is_new_key || next == Match::yes) return Place::end;
    return ends == Match::yes ? Place::doubtful_end : Place::text;
  }

  Place judge(const Input& input) {
    if (input.text[0] != '\n') return judge_closer(input);
    Input line = input;
    line.take_bytes(1);
    if (line.text.empty()) return line.ended ? Place::text : Place::undecided;
    if (convention_.value_close.starts_with('\n')) {
      if (const Place place = judge_closer(line); place != Place::text) return place;
    }
    const bool starts_tag = line.text[0] == closer_[0];
    return starts_tag && !reading_.strict ? judge_line(line) : Place::text;
  }

  // Moves to value_ what is surely part of it, and says whether it has ended. A doubtful end counts
  // if it is the only one, and no sure one comes.
  bool take_value(Input& input) {
    const std::string starts{'\n', closer_[0]};
    Place place = Place::text;
    while ((searched_ = std::min(input.text.find_first_of(starts, searched_), input.text.size())) <
           input.text.size()) {
      place = judge({input.text.substr(searched_), input.ended, input.cut_short});
      if (place == Place::undecided || place == Place::end) break;
      if (place == Place::doubtful_end) {
        // The markers that close a call count as one place.
        if (doubts_ == 0 || peek_ending({input.text.substr(searched_), true}) != Match::yes ||
            peek_ending({input.text, true}) != Match::yes) {
          ++doubts_;
        }
        if (doubts_ == 1 && !holds_) value_ += input.take_bytes(std::exchange(searched_, 0));
        holds_ = true;
        ++searched_;
      }
      ++searched_;
    }
    const bool is_last = input.ended && !input.cut_short && doubts_ <= 1;
    if (place == Place::end || !holds_) value_ += input.take_bytes(std::exchange(searched_, 0));
    if (place != Place::end && !is_last) return false;
    Input rest = input;
    rest.skip_space();
    if (rest.take(closer_) == Match::yes) input = rest;
    if (place != Place::end) input.text = {};
    searched_ = doubts_ = 0;
    holds_ = false;
    return true;
  }

  // Says whether the value has ended.
  bool read_value(Input& input, Events& events) {
    if (state_ == State::line_end) {
      if (input.take("\n") == Match::undecided) return false;
      state_ = State::gathering;
    }
    const bool complete = take_value(input);
    const std::string_view start = std::string_view(value_).substr(0, kMaxHeader);
    constexpr std::string_view kCdata = "<![CDATA[";
    const bool may_be_wrapped = convention_.has_cdata && state_ == State::gathering &&
                                Input{start, complete}.peek(kCdata) != Match::no;
    if (may_be_wrapped && complete && value_.ends_with("]]>")) {
      value_ = value_.substr(kCdata.size(), value_.size() - kCdata.size() - 3);
    } else if (state_ == State::gathering && !may_be_wrapped && !may_become(start, types_)) {
      events.arguments("\"");
      state_ = State::streaming;
    }
    if (state_ == State::streaming) {
      events.arguments(json_escape(std::exchange(value_, {})) + (complete ? "\"" : ""));
    } else if (complete) {
      events.arguments(typed_json(std::exchange(value_, {}), types_));
    }
    if (complete) state_ = State::between;
    return complete;
  }

  const Reading& reading_;
  const Convention& convention_;
  std::string key_pattern_;
  std::string_view closer_;
  std::shared_ptr<Parameters> parameters_;  // with its forks
  std::set<std::string> keys_;
  bool opened_ = false;
  State state_ = State::between;
  Types types_ = 0;
  std::string value_;
  size_t searched_ = 0;  // how much of the input is known to hold no sure end
  size_t doubts_ = 0;
  bool holds_ = false;  // the input starts at a doubtful end
};

}  // namespace

std::unique_ptr<CallReader> tagged_arguments(const Reading& reading, std::string_view tool) {
  const auto declared = reading.tools.find(tool);
  return std::make_unique<TaggedArguments>(
      reading, declared != reading.tools.end() ? std::string_view(declared->second) : "{}");
}

}  // namespace tensai
