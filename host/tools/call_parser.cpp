#include <algorithm>
#include <utility>

#include "host/tools/json_call.hpp"

namespace tensai {

using Kind = ReplyEvent::Kind;

constexpr size_t kMaxFalseStart = 4096;

void Events::add(Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (events_.empty() || events_.back().kind != kind) {
    events_.push_back({.kind = kind, .index = kind == Kind::arguments ? calls_ - 1 : 0});
  }
  events_.back().text += text;
}

void Events::begin_call(std::string_view name) {
  events_.push_back({Kind::call, std::string(name), calls_++});
}

std::vector<ReplyEvent> Events::take() { return std::exchange(events_, {}); }

class CallParser::Scanner {
 public:
  Scanner(const Convention& convention, const std::vector<Tool>& tools)
      : convention_(convention), calls_in_reasoning_(convention.calls_in_reasoning) {
    for (const Tool& tool : tools) tools_.emplace(tool.name, tool.parameters);
    signs_ = convention.signs(tools_);
    // Small models often answer with a call's JSON alone, bare or fenced.
    const auto unmarked = [this] { return unmarked_json_call(tools_); };
    signs_.push_back({.text = "```json", .reader = unmarked, .last_resort = true});
    signs_.push_back({.text = "```", .where = Sign::Where::after_call, .last_resort = true});
    signs_.push_back({.text = "{",
                      .reader = unmarked,
                      .where = Sign::Where::first,
                      .is_part_of_call = true,
                      .last_resort = true});
    if (std::ranges::any_of(tools, &Tool::strict)) read_only_checked_calls();
  }

  void push(std::string_view reasoning, std::string_view answer) {
    reasoning_ += reasoning;
    // A marker in the reasoning is a call only if no answer follows it.
    const bool may_call = calls_in_reasoning_ && answer.empty();
    pass_reasoning(may_call ? Input{reasoning_}.before(convention_.marker) : reasoning_.size());
    held_ += answer;
    scan({});
  }

  void finish(Ending ending) {
    if (ending == Ending::complete && reasoning_.starts_with(convention_.marker)) {
      held_ = std::exchange(reasoning_, {});
      text_kind_ = Kind::reasoning;
    }
    pass_reasoning(reasoning_.size());
    scan({.ended = true, .cut_short = ending == Ending::cut_short});
    if (events.calls() == 0) pass_text({});
  }

  Events events;

 private:
  // A grammar checks the calls that start as the convention has it, and no others.
  void read_only_checked_calls() {
    calls_in_reasoning_ = false;
    std::erase_if(signs_, [&](const Sign& sign) {
      const bool is_checked = sign.text.starts_with(convention_.marker) ||
                              sign.where == Sign::Where::after_call ||
                              convention_.start == Convention::Start::bare_json;
      return sign.last_resort || (sign.reader && !is_checked);
    });
  }

  void pass_reasoning(size_t size) {
    events.add(Kind::reasoning, std::string_view(reasoning_).substr(0, size));
    reasoning_.erase(0, size);
  }

  void scan(Input input) {
    input.text = std::string_view(held_).substr(read_);
    while (reader_ ? read_call(input) : !input.text.empty() && read_outside(input)) {
    }
    read_ = offset_of(input);
    // Until a call has begun, its text may yet have to be given back.
    const size_t used = reader_ && !has_begun() ? sign_start_ : read_;
    held_.erase(0, used);
    read_ -= used;
    sign_start_ = 0;
    searched_ -= std::min(searched_, used);
  }

  size_t offset_of(const Input& input) const { return held_.size() - input.text.size(); }
  bool has_begun() const { return events.calls() > calls_before_; }

  // This and the next say whether they got anywhere.
  bool read_call(Input& input) {
    using Progress = CallReader::Progress;
    const Progress progress = reader_->read(input, events);
    if (progress == Progress::more && !input.ended) return false;
    reader_.reset();
    if (has_begun()) {
      after_call_ = true;
      resorted_ |= sign_->last_resort;
    } else if (progress != Progress::done) {
      // A true call may start within a false one, but to read each long one again is quadratic.
      const size_t size = offset_of(input) - sign_start_;
      input.text = std::string_view(held_).substr(sign_start_);
      pass_text(input.take_bytes(size > kMaxFalseStart ? size : sign_->text.size()));
    }
    return true;
  }

  bool read_outside(Input& input) {
    if (mentions(kWhiteSpace, input.text.substr(0, 1))) {
      const std::string_view space = input.take_bytes(1);
      if (!after_call_) space_ += space;
      return true;
    }
    for (const Sign& sign : signs_) {
      const Match match = match_sign(sign, input);
      if (match == Match::undecided) return false;
      if (match == Match::no) continue;
      sign_ = &sign;
      sign_start_ = offset_of(input);
      calls_before_ = events.calls();
      if (sign.reader) reader_ = sign.reader();
      if (!sign.is_part_of_call) input.take(sign.text);
      return true;
    }
    pass_text(input.take_bytes(1));
    return true;
  }

  Match match_sign(const Sign& sign, const Input& input) {
    if (sign.where == Sign::Where::after_call && !after_call_) return Match::no;
    if (sign.where == Sign::Where::first && !after_call_ && has_text_) return Match::no;
    if (sign.last_resort && events.calls() > 0 && !resorted_) return Match::no;
    const Match match = input.peek(sign.text);
    if (match != Match::yes || !sign.last_resort) return match;
    // The marker may still come, and then this was only text.
    searched_ = std::max(searched_, offset_of(input));
    Input rest{std::string_view(held_).substr(searched_), input.ended};
    searched_ += rest.take_bytes(rest.before(convention_.marker)).size();
    if (rest.peek(convention_.marker) == Match::yes) return Match::no;
    return input.ended ? Match::yes : Match::undecided;
  }

  void pass_text(std::string_view text) {
    if (events.calls() > 0 && convention_.drops_text_after_call) return;
    if (after_call_ && !has_text_) space_.clear();
    events.add(text_kind_, std::exchange(space_, {}));
    events.add(text_kind_, text);
    has_text_ = true;
    after_call_ = false;
  }

  const Convention& convention_;
  bool calls_in_reasoning_;
  Declarations tools_;
  std::vector<Sign> signs_;

  std::string reasoning_;
  std::string held_;
  size_t read_ = 0;      // of held_
  size_t searched_ = 0;  // how far held_ is known to lack the marker
  std::string space_;    // passed on only if text follows it, or no call does
  Kind text_kind_ = Kind::content;
  bool has_text_ = false;
  bool after_call_ = false;
  bool resorted_ = false;

  std::unique_ptr<CallReader> reader_;
  const Sign* sign_ = nullptr;
  size_t sign_start_ = 0;
  size_t calls_before_ = 0;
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

size_t CallParser::calls() const { return scanner_->events.calls(); }

}  // namespace tensai
