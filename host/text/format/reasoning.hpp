#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "host/text/constraint/constraint.hpp"
#include "host/text/format/prompt.hpp"

namespace tensai {

// A reply, or a piece of one.
struct ReplyText {
  std::string reasoning;
  std::string answer;

  bool operator==(const ReplyText&) const = default;
  ReplyText& operator+=(const ReplyText& more) {
    reasoning += more.reasoning;
    answer += more.answer;
    return *this;
  }
};

// What a thinking model expects after a template that ends so, if that leaves it out.
std::string reasoning_opener_after(std::string_view ending);

// Parts a reply's reasoning from its answer as the text arrives, by the model's own markers and by
// all the known ones. The markers and the white space around them are dropped.
// Reasoning only comes first, so a marker within the answer is text.
class ReasoningSplitter {
 public:
  // Whether the vocabulary has one token for this marker. If so only that token ends the
  // reasoning, and the same letters spelled out in it do not.
  using IsToken = std::function<bool(std::string_view marker)>;

  // The prompt may have opened the reasoning, or closed it.
  ReasoningSplitter(const MarkedText& prompt, IsToken is_token, ReasoningMarkers own = {});
  ReasoningSplitter(const Prompt& prompt, const Tokenizer& tokenizer);

  // Whether a chat template spells a marker that opens reasoning.
  static bool is_opened_in(std::string_view chat_template, const ReasoningMarkers& own);

  // Takes one token's text. Holds back only what may still turn out to be dropped.
  ReplyText push(std::string_view piece);
  // What was held back, at the end of the reply.
  ReplyText finish();

  // What may stand between the prompt and the answer.
  const Preamble& preamble() const { return preamble_; }
  // The same with nothing in it: what leads from the prompt straight to the answer.
  std::string empty_preamble() const;
  bool in_reasoning() const { return state_ == State::reasoning; }

 private:
  enum class State { undecided, reasoning, answer };
  struct Marker {
    std::string text;
    State next;
    std::string closer;  // of the reasoning that it opens
  };

  static std::vector<Marker> all_markers(const ReasoningMarkers& own);
  Preamble preamble_after(std::string_view ending) const;
  void enter_variant(std::string_view ending);
  void enter(const Marker& marker);
  void start_answer();
  // These two say whether there is more to do with the held text.
  bool read_marker();
  bool read_reasoning(std::string_view piece, std::string& reasoning);

  IsToken is_token_;
  ReasoningMarkers own_;
  std::vector<Marker> markers_;
  Preamble preamble_;
  State state_ = State::undecided;
  std::string space_;  // that came before held_, and is dropped if a marker follows
  std::string held_;
  std::string closer_;
  bool closer_is_token_ = false;
  bool after_marker_ = false;  // and nothing has been passed on since
};

}  // namespace tensai
