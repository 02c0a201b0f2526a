#include <algorithm>
#include <random>
#include <utility>

#include "host/text/tool_calls/call_reader.hpp"
#include "host/text/tool_calls/landmarks.hpp"
#include "host/text/tool_calls/pattern.hpp"
#include "host/text/tool_calls/quoting.hpp"

namespace tensai {
namespace {

using Kind = ReplyEvent::Kind;
using Shape = Convention::Shape;

constexpr size_t kMaxFalseStart = 4096;

}  // namespace

std::string make_call_id() {
  constexpr std::string_view kSymbols =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::random_device random;
  std::string id(9, ' ');
  for (char& symbol : id) symbol = kSymbols[random() % kSymbols.size()];
  return id;
}

void Events::add(Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (events_.empty() || events_.back().kind != kind) {
    events_.push_back({.kind = kind, .index = kind == Kind::arguments ? calls_ - 1 : 0});
  }
  events_.back().text += text;
}

void Events::begin_call(std::string_view name) {
  events_.push_back({Kind::call, std::string(name), calls_++});
  is_call_open_ = true;
}

std::vector<ReplyEvent> Events::take() { return std::exchange(events_, {}); }

class CallParser::Scanner {
 public:
  Scanner(const Convention& convention, const std::vector<Tool>& tools)
      : reading_{.convention = convention,
                 .stop = stop_of(convention),
                 .strict = std::ranges::any_of(tools, &Tool::strict)},
        starts_(starts_of(convention)),
        fillers_(fillers_of(convention)),
        marker_(convention.marker()),
        calls_in_reasoning_(!reading_.strict && !marker_.empty() &&
                            convention.shape != Shape::addressed),
        may_try_(!reading_.strict) {
    for (const Tool& tool : tools) reading_.tools.emplace(tool.name, tool.parameters);
  }

  void push(std::string_view reasoning, std::string_view answer) {
    reasoning_ += reasoning;
    // A marker in the reasoning is a call only if no answer follows it.
    const bool may_call = calls_in_reasoning_ && answer.empty();
    pass_reasoning(may_call ? Input{reasoning_}.before(marker_) : reasoning_.size());
    held_ += answer;
    scan({});
  }

  void finish(Ending ending) {
    if (ending == Ending::complete && calls_in_reasoning_ && reasoning_.starts_with(marker_)) {
      held_ = std::exchange(reasoning_, {});
      text_kind_ = Kind::reasoning;
    }
    pass_reasoning(reasoning_.size());
    scan({.ended = true, .cut_short = ending == Ending::cut_short});
    if (events.calls() == 0) events.add(text_kind_, std::exchange(space_, {}));
  }

  bool has_reading_after(std::string_view more, bool ends) const {
    if (!reader_ || !events.is_call_open()) return true;
    const std::string unread = held_.substr(read_).append(more);
    Input input{unread, ends};
    Events unused = events;
    return reader_->fork()->read(input, unused) != CallReader::Progress::unreadable;
  }

  Events events;
  bool is_over = false;

 private:
  Events& found() { return trial_ ? *trial_ : events; }

  void pass_reasoning(size_t size) {
    events.add(Kind::reasoning, std::string_view(reasoning_).substr(0, size));
    reasoning_.erase(0, size);
  }

  void scan(Input input) {
    input.text = std::string_view(held_).substr(read_);
    while (!is_over && (reader_ ? read_call(input) : read_outside(input))) {
    }
    read_ = is_over ? held_.size() : offset_of(input);
    // Until a call is sure, its text may yet have to be given back.
    const size_t used = trial_ ? trial_start_ : reader_ && !has_begun() ? call_start_ : read_;
    held_.erase(0, used);
    read_ -= used;
    call_start_ -= std::min(call_start_, used);
    trial_start_ = 0;
  }

  size_t offset_of(const Input& input) const { return held_.size() - input.text.size(); }
  bool has_begun() { return found().calls() > calls_before_; }

  // This and the next say whether they got anywhere.
  bool read_call(Input& input) {
    using Progress = CallReader::Progress;
    const Progress progress = reader_->read(input, found());
    if (progress == Progress::more && !input.ended) return false;
    reader_.reset();
    if (has_begun() || progress == Progress::done) {
      tried_ = 0;
      if (has_begun() && calls_before_ == 0) first_was_marked_ = start_->marked;
      if (found().is_call_open()) meet_text(input, 0);
      return true;
    }
    // A true call may start within a false one, but to read each long one again is quadratic.
    const size_t size = offset_of(input) - call_start_;
    input.text = std::string_view(held_).substr(call_start_);
    if (size > kMaxFalseStart) meet_text(input, size);
    return true;
  }

  bool read_outside(Input& input) {
    if (input.text.empty()) return trial_ && input.ended && end_trial(input);
    if (mentions(kWhiteSpace, input.text.substr(0, 1))) {
      const std::string_view space = input.take_bytes(1);
      if (!trial_) space_ += space;
      if (!trial_) quoting_.add(space[0]);
      return true;
    }
    for (; tried_ < starts_.size(); ++tried_) {
      const Match match = peek_start(starts_[tried_], input);
      if (match == Match::undecided) return false;
      if (match == Match::no) continue;
      begin_reading(starts_[tried_++], input);
      return true;
    }
    const Match skipped = skip_markup(input);
    if (skipped == Match::undecided) return false;
    if (skipped == Match::no) meet_text(input, 1);
    tried_ = 0;
    return true;
  }

  Match peek_start(const Start& start, const Input& input) {
    if (!applies(start)) return Match::no;
    if (reading_.convention.shape == Shape::addressed) return input.peek(start.pattern);
    if (reading_.strict && found().calls() == 0 && !marker_.empty()) return input.peek(marker_);
    const std::string_view first =
        start.pattern.empty() ? "{" : std::string_view(start.pattern).substr(0, 1);
    const bool fits =
        input.text.starts_with(first) || mentions(kHoles, first) || mentions(kWhiteSpace, first);
    return fits ? Match::yes : Match::no;
  }

  bool applies(const Start& start) {
    // What was on trial before a true call was only an example.
    if (found().calls() > 0) return !trial_ || !start.marked || first_was_marked_;
    if (start.where != Start::Where::anywhere && has_text_) return false;
    // A grammar checks the calls that start as the convention has it, and no others.
    if (reading_.strict) return &start == starts_.data();
    return (start.where != Start::Where::alone || may_try_) && !quoting_.is_quoted();
  }

  void begin_reading(const Start& start, const Input& input) {
    if (start.where == Start::Where::alone && found().calls() == 0) begin_trial(input);
    const bool marked =
        start.marked || (start.starts_head && found().calls() > 0 && first_was_marked_);
    start_ = &start;
    call_start_ = offset_of(input);
    calls_before_ = found().calls();
    reader_ = reading_.convention.shape == Shape::addressed
                  ? addressed_message(reading_)
                  : (start.is_object ? object_call : headed_call)(reading_, start.pattern, marked);
  }

  Match skip_markup(Input& input) {
    if (found().calls() > 0 || reading_.convention.shape == Shape::addressed) {
      for (const std::string& filler : fillers_) {
        Holes unused;
        if (const Match match = take_pattern(input, filler, unused); match != Match::no)
          return match;
      }
      return Match::no;
    }
    if (has_text_ || !may_try_ || trial_) return Match::no;
    // A fence may hold the whole answer.
    Input rest = input;
    std::string_view language;
    Match match = rest.take("```");
    if (match == Match::yes) match = rest.take_header("\n", language);
    if (match != Match::yes) return match;
    begin_trial(input);
    input = rest;
    return Match::yes;
  }

  void begin_trial(const Input& input) {
    if (trial_) return;
    trial_.emplace();
    trial_start_ = offset_of(input);
  }

  bool end_trial(Input& input) {
    if (trial_->calls() == 0 || input.cut_short) {
      meet_text(input, 0);
      return true;
    }
    for (const ReplyEvent& event : trial_->take()) {
      event.kind == Kind::call ? events.begin_call(event.text) : events.arguments(event.text);
    }
    events.end_call();
    trial_.reset();
    return false;
  }

  // The next `size` bytes are no part of a call.
  void meet_text(Input& input, size_t size) {
    tried_ = 0;
    if (trial_) {
      trial_.reset();
      may_try_ = false;
      input.text = std::string_view(held_).substr(trial_start_);
    } else if (events.calls() > 0) {
      is_over = true;
    } else {
      const std::string_view text = input.take_bytes(size);
      for (const char byte : text) quoting_.add(byte);
      events.add(text_kind_, std::exchange(space_, {}).append(text));
      has_text_ = true;
    }
  }

  Reading reading_;
  std::vector<Start> starts_;
  std::vector<std::string> fillers_;
  std::string marker_;
  bool calls_in_reasoning_;  // a model may call without closing its reasoning

  std::string reasoning_;
  std::string held_;
  size_t read_ = 0;    // of held_
  std::string space_;  // passed on only if text follows it, or no call does
  Kind text_kind_ = Kind::content;
  bool has_text_ = false;
  Quoting quoting_;

  // The calls that count only if nothing else is in the answer.
  std::optional<Events> trial_;
  size_t trial_start_ = 0;
  bool may_try_;

  size_t tried_ = 0;  // of the starts, at this place
  std::unique_ptr<CallReader> reader_;
  const Start* start_ = nullptr;
  size_t call_start_ = 0;
  size_t calls_before_ = 0;
  bool first_was_marked_ = false;
};

CallParser::CallParser(const Convention& convention, const std::vector<Tool>& tools)
    : scanner_(std::make_unique<Scanner>(convention, tools)) {}
CallParser::CallParser(CallParser&&) noexcept = default;
CallParser& CallParser::operator=(CallParser&&) noexcept = default;
CallParser::~CallParser() = default;

std::vector<ReplyEvent> CallParser::push(std::string_view reasoning, std::string_view answer) {
  scanner_->push(reasoning, answer);
  return scanner_->events.take();
}

std::vector<ReplyEvent> CallParser::finish(Ending ending) {
  scanner_->finish(ending);
  return scanner_->events.take();
}

bool CallParser::has_reading_after(std::string_view answer, bool ends) const {
  return scanner_->has_reading_after(answer, ends);
}

size_t CallParser::calls() const { return scanner_->events.calls(); }
bool CallParser::has_unfinished_call() const { return scanner_->events.is_call_open(); }
bool CallParser::is_over() const { return scanner_->is_over; }

}  // namespace tensai
