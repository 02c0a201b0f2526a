#include "host/text/format/reasoning.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "host/text/format/prompt.hpp"
#include "host/text/format/stop_strings.hpp"
#include "host/text/spellings/spellings.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr size_t kNowhere = std::string_view::npos;

size_t leading_space(std::string_view text) {
  return std::min(text.find_first_not_of(kSpace), text.size());
}

std::string_view without_final_space(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

Preamble preamble_of(const Spellings::Channels& channels) {
  return {.opener = channels.channel + channels.reasoning + channels.message,
          .closer = channels.end,
          .after_closer = channels.start + channels.role,
          .answer_header = channels.channel + channels.answer + channels.message};
}

std::vector<ReasoningMarkers> marker_pairs(const ReasoningMarkers& own) {
  std::vector<ReasoningMarkers> pairs;
  if (!own.opener.empty()) pairs.push_back(own);
  for (const auto& known : known_spellings().reasoning)
    pairs.push_back({known.opener, known.closer});
  return pairs;
}

}  // namespace

std::string reasoning_opener_after(std::string_view ending) {
  for (const auto& [opener, closer, opens_after] : known_spellings().reasoning) {
    if (!opens_after.empty() && ending.ends_with(opens_after)) return opener + '\n';
  }
  return "";
}

std::vector<ReasoningSplitter::Marker> ReasoningSplitter::all_markers(const ReasoningMarkers& own) {
  std::vector<Marker> markers;
  for (const auto& [opener, closer] : marker_pairs(own)) {
    markers.push_back({opener, State::reasoning, closer});
  }
  for (const Spellings::Channels& channels : known_spellings().channels) {
    const Preamble preamble = preamble_of(channels);
    markers.push_back({preamble.opener, State::reasoning, preamble.closer});
    markers.push_back({preamble.after_closer, State::undecided});
    markers.push_back({preamble.answer_header, State::answer});
  }
  return markers;
}

bool ReasoningSplitter::is_opened_in(std::string_view chat_template, const ReasoningMarkers& own) {
  return std::ranges::any_of(all_markers(own), [&](const Marker& marker) {
    return marker.next == State::reasoning && chat_template.find(marker.text) != kNowhere;
  });
}

ReasoningSplitter::ReasoningSplitter(const MarkedText& prompt, IsToken is_token,
                                     ReasoningMarkers own)
    : is_token_(std::move(is_token)), own_(std::move(own)), markers_(all_markers(own_)) {
  const std::string_view ending = without_final_space(template_ending(prompt));
  for (const Marker& marker : markers_) {
    if (ending.ends_with(marker.text)) enter(marker);
    if (!marker.closer.empty() && ending.ends_with(marker.closer)) after_marker_ = true;
  }
  if (!after_marker_) enter_variant(ending);
  preamble_ = preamble_after(ending);
}

ReasoningSplitter::ReasoningSplitter(const Prompt& prompt, const Tokenizer& tokenizer)
    : ReasoningSplitter(prompt.marked, std::bind_front(&Tokenizer::is_one_token, tokenizer),
                        prompt.reasoning) {}

std::string ReasoningSplitter::empty_preamble() const {
  std::string text = preamble_.opener;
  if (!text.empty() && preamble_.answer_header.empty()) text += '\n';
  text += preamble_.closer;
  if (preamble_.closer.starts_with("</")) text += "\n\n";
  return text.append(preamble_.after_closer).append(preamble_.answer_header);
}

Preamble ReasoningSplitter::preamble_after(std::string_view ending) const {
  for (const Spellings::Channels& channels : known_spellings().channels) {
    if (ending.ends_with(channels.start + channels.role)) return preamble_of(channels);
  }
  if (after_marker_) return {.closer = closer_};
  // A model that has no token to end its reasoning with does not reason.
  for (const auto& [opener, closer] : marker_pairs(own_)) {
    if (is_token_(closer)) return {opener, closer};
  }
  return {};
}

ReplyText ReasoningSplitter::push(std::string_view piece) {
  ReplyText text;
  held_ += piece;
  for (bool more = true; more && state_ != State::answer;) {
    more = in_reasoning() ? read_reasoning(piece, text.reasoning) : read_marker();
  }
  if (state_ == State::answer) text.answer = std::exchange(held_, {});
  return text;
}

ReplyText ReasoningSplitter::finish() {
  if (in_reasoning()) {
    return {std::string(without_final_space(std::exchange(space_, {}) + std::exchange(held_, {})))};
  }
  if (state_ == State::undecided) start_answer();
  return {.answer = std::exchange(held_, {})};
}

// A template may open the family's tag with a suffix for the effort: <think_fast> for <think>.
void ReasoningSplitter::enter_variant(std::string_view ending) {
  if (!own_.opener.ends_with('>') || !own_.closer.ends_with('>')) return;
  const std::string stem = own_.opener.substr(0, own_.opener.size() - 1);
  const size_t start = ending.rfind(stem + '_');
  if (start == kNowhere || ending.find('>', start) != ending.size() - 1) return;
  std::string closer = own_.closer.substr(0, own_.closer.size() - 1);
  closer += ending.substr(start + stem.size());
  enter({std::string(ending.substr(start)), State::reasoning, closer});
}

void ReasoningSplitter::enter(const Marker& marker) {
  space_.clear();
  state_ = marker.next;
  closer_ = marker.closer;
  closer_is_token_ = in_reasoning() && is_token_(closer_);
  after_marker_ = true;
}

void ReasoningSplitter::start_answer() {
  state_ = State::answer;
  if (after_marker_) {
    // The indentation of a new line is the answer's own.
    const size_t line_end = space_.rfind('\n');
    space_.erase(0, line_end == kNowhere ? kNowhere : line_end + 1);
  }
  held_.insert(0, std::exchange(space_, {}));
}

bool ReasoningSplitter::read_marker() {
  const size_t space = leading_space(held_);
  space_.append(held_, 0, space);
  held_.erase(0, space);
  for (const Marker& marker : markers_) {
    if (held_.starts_with(marker.text)) {
      held_.erase(0, marker.text.size());
      enter(marker);
      return true;
    }
    if (marker.text.starts_with(held_)) return false;
  }
  start_answer();
  return false;
}

bool ReasoningSplitter::read_reasoning(std::string_view piece, std::string& reasoning) {
  const bool may_close = !closer_is_token_ || piece.ends_with(closer_);
  const size_t closer = may_close ? held_.find(closer_) : kNowhere;
  const size_t certain = closer_is_token_ ? held_.size() : unfinished_start(held_, closer_);
  std::string_view text = std::string_view(held_).substr(0, std::min(closer, certain));
  if (after_marker_) text.remove_prefix(leading_space(text));
  const std::string_view passed = without_final_space(text);
  if (!passed.empty()) {
    reasoning.append(std::exchange(space_, {})).append(passed);
    after_marker_ = false;
  }
  space_ += text.substr(passed.size());
  held_.erase(0, closer == kNowhere ? certain : closer + closer_.size());
  if (closer != kNowhere) enter({.next = State::undecided});
  return closer != kNowhere;
}

}  // namespace tensai
