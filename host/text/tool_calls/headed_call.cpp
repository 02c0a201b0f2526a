// Calls that have their name in a header, and then their arguments.
#include "host/text/tool_calls/call_reader.hpp"
#include "host/text/tool_calls/literal_reader.hpp"
#include "host/text/tool_calls/pattern.hpp"

namespace tensai {
namespace {

using Shape = Convention::Shape;

class LiteralArguments : public CallReader {
 public:
  explicit LiteralArguments(const Reading& reading)
      : literal_(
            is_marker(reading.convention.quote) ? std::string_view(reading.convention.quote) : "",
            reading.stop) {}

  Progress read(Input& input, Events& events) override {
    std::string json;
    const LiteralReader::Progress progress = literal_.read(input, json);
    events.arguments(json);
    if (progress == LiteralReader::Progress::done) events.end_call();
    if (progress == LiteralReader::Progress::unreadable) return Progress::unreadable;
    return progress == LiteralReader::Progress::more ? Progress::more : Progress::done;
  }

  std::unique_ptr<CallReader> fork() const override {
    return std::make_unique<LiteralArguments>(*this);
  }

 private:
  LiteralReader literal_;
};

Match either(Match first, Match second) { return std::max(first, second); }

class HeadedCall : public CallReader {
 public:
  HeadedCall(const Reading& reading, std::string_view pattern, bool marked)
      : reading_(reading), pattern_(pattern), marked_(marked) {}

  Progress read(Input& input, Events& events) override {
    if (arguments_) return arguments_->read(input, events);
    Input rest = input;
    Holes holes;
    const Match head = take_pattern(rest, pattern_, holes, marked_);
    if (head == Match::undecided) return Progress::more;
    const bool is_declared = reading_.tools.contains(holes.name);
    if (head == Match::no || (!is_declared && !marked_)) return Progress::not_a_call;

    const Match opens = peek_arguments(rest);
    const Match ends = opens == Match::no ? peek_ending(rest) : Match::no;
    if (either(opens, ends) == Match::undecided) return Progress::more;
    // A word between two markers may be prose about them.
    const bool is_bare_word = !is_declared && trimmed(pattern_).ends_with(kNameHole);
    if (opens == Match::no && (ends == Match::no || is_bare_word)) return Progress::not_a_call;
    input = rest;
    events.begin_call(holes.name);
    if (opens == Match::no) {
      events.arguments("{}");
      events.end_call();
      return Progress::done;
    }
    arguments_ = reading_.convention.shape == Shape::tagged ? tagged_arguments(reading_, holes.name)
                                                            : literal_arguments(reading_);
    return arguments_->read(input, events);
  }

  std::unique_ptr<CallReader> fork() const override { return arguments_->fork(); }

 private:
  Match peek_arguments(const Input& input) const {
    const Convention& convention = reading_.convention;
    if (convention.shape == Shape::tagged) return peek_pattern(input, convention.key_open);
    return either(peek_pattern(input, "{"), peek_pattern(input, "("));
  }

  Match peek_ending(Input input) const {
    const Convention& convention = reading_.convention;
    if (input.ended && !input.skip_space()) {
      return marked_ && !input.cut_short ? Match::yes : Match::no;
    }
    const size_t stop = convention.tail.find(reading_.stop);
    if (reading_.stop.empty() || stop == std::string::npos) return Match::no;
    return peek_pattern(input, convention.tail.substr(0, stop + reading_.stop.size()));
  }

  const Reading& reading_;
  std::string_view pattern_;
  bool marked_;
  std::unique_ptr<CallReader> arguments_;
};

// The recipient may stand before the channel or after it.
class AddressedMessage : public CallReader {
 public:
  explicit AddressedMessage(const Reading& reading)
      : channels_(reading.convention.channels), arguments_(reading) {}

  Progress read(Input& input, Events& events) override {
    if (body_ == Body::not_yet) {
      std::string_view header;
      const Match match = input.take_header(channels_.message, header);
      if (match == Match::undecided) return Progress::more;
      if (match == Match::no || !read_header(header, events)) return Progress::not_a_call;
    }
    if (body_ == Body::reasoning) {
      events.add(ReplyEvent::Kind::reasoning, input.take_bytes(input.before(channels_.end)));
      return input.ended || input.peek(channels_.end) == Match::yes ? Progress::done
                                                                    : Progress::more;
    }
    if (body_ == Body::content) return Progress::done;
    if (body_ == Body::arguments_to_come) {
      if (!input.skip_space() && (!input.ended || input.cut_short)) return Progress::more;
      if (input.text.empty() || input.text[0] == '<') {
        events.arguments("{}");
        events.end_call();
      }
      if (!input.text.starts_with('{')) return Progress::done;
      body_ = Body::arguments;
    }
    return arguments_.read(input, events);
  }

  std::unique_ptr<CallReader> fork() const override {
    return std::make_unique<AddressedMessage>(*this);
  }

 private:
  enum class Body { not_yet, arguments_to_come, arguments, reasoning, content };

  // False if its recipient has no name, or if it is no call and follows one.
  bool read_header(std::string_view header, Events& events) {
    const size_t recipient = header.find(channels_.recipient);
    if (recipient == std::string_view::npos) {
      body_ = mentions(header, channels_.reasoning) ? Body::reasoning : Body::content;
      return events.calls() == 0;
    }
    Input rest{header.substr(recipient + channels_.recipient.size())};
    rest.take(channels_.tool_prefix);
    const std::string_view name = rest.text.substr(0, rest.text.find_first_of(" <"));
    if (name.empty() || name == channels_.role) return false;
    events.begin_call(name);
    body_ = Body::arguments_to_come;
    return true;
  }

  const Spellings::Channels& channels_;
  Body body_ = Body::not_yet;
  LiteralArguments arguments_;
};

}  // namespace

std::unique_ptr<CallReader> headed_call(const Reading& reading, std::string_view pattern,
                                        bool marked) {
  return std::make_unique<HeadedCall>(reading, pattern, marked);
}

std::unique_ptr<CallReader> addressed_message(const Reading& reading) {
  return std::make_unique<AddressedMessage>(reading);
}

std::unique_ptr<CallReader> literal_arguments(const Reading& reading) {
  return std::make_unique<LiteralArguments>(reading);
}

}  // namespace tensai
