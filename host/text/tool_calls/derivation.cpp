// Finds a convention's parts by where the samples have their names, keys and values.
#include <algorithm>

#include "host/text/tool_calls/convention.hpp"
#include "host/text/tool_calls/pattern.hpp"
#include "host/text/tool_calls/tool_calls.hpp"

namespace tensai {
namespace {

using Shape = Convention::Shape;

constexpr std::string_view kNumber = "7777";

void replace_all(std::string& text, std::string_view old, char hole) {
  for (size_t at = 0; (at = text.find(old, at)) != kNowhere;) text.replace(at, old.size(), 1, hole);
}

// With holes for the calls' names, ids and numbers.
std::string with_holes(std::string sample) {
  for (const ChatCall& call : sample_calls()) {
    replace_all(sample, call.name, kNameHole);
    replace_all(sample, call.id, kAnyWord);
  }
  std::string pattern;
  for (const std::string_view atom : atoms_of(sample)) {
    pattern += atom == "0" || atom == "1" || atom == "2" ? std::string_view(&kAnyWord, 1) : atom;
  }
  return pattern;
}

// The texts before, between and after these, in their order. Empty if one is missing.
std::vector<std::string> split_at(std::string_view text, std::span<const std::string_view> marks) {
  std::vector<std::string> gaps;
  for (const std::string_view mark : marks) {
    const size_t at = text.find(mark);
    if (at == kNowhere) return {};
    gaps.emplace_back(text.substr(0, at));
    text.remove_prefix(at + mark.size());
  }
  gaps.emplace_back(text);
  return gaps;
}

std::string take_ending(std::string& text, size_t size) {
  std::string ending = text.substr(text.size() - size);
  text.resize(text.size() - size);
  return ending;
}

// The texts around one call's arguments, which are two strings and a number.
struct Gaps {
  std::string before;
  std::string before_string;
  std::string after_string;
  std::string before_number;
};

// Sets the head and the arguments' parts. Returns how much of `after` still belongs to them.
std::optional<size_t> read_arguments(Gaps gaps, std::string_view after, Convention& convention) {
  auto& [before, before_string, after_string, before_number] = gaps;
  const size_t brace = before.rfind('{');
  if (brace != kNowhere && trimmed(std::string_view(before).substr(brace + 1)) == "\"") {
    convention.head = before.substr(0, brace);
    if (!trimmed(after).starts_with('}')) return std::nullopt;
    return after.find('}') + 1;
  }
  if (before_string.size() > before_number.size() && before_string.starts_with(before_number)) {
    convention.shape = Shape::literal;
    convention.quote = before_string.substr(before_number.size());
    if (before.empty() || after.empty() || !after_string.starts_with(convention.quote)) return {};
    convention.brackets = take_ending(before, 1) + after.front();
    convention.head = before;
    convention.key_close = before_number;
    convention.comma = after_string.substr(convention.quote.size());
    return 1;
  }
  convention.shape = Shape::tagged;
  convention.key_open = take_ending(after_string, common_ending(before, after_string));
  convention.head = before.substr(0, before.size() - convention.key_open.size());
  convention.value_close = after_string;
  convention.key_close = before_string;
  if (before_string != before_number) {
    const size_t start = common_start(before_string, before_number);
    const std::string rest = before_string.substr(start);
    convention.string_word = rest.empty() ? "" : atoms_of(rest).front();
    convention.key_close.replace(start, convention.string_word.size(), 1, kAnyWord);
  }
  const bool is_whole = !trimmed(convention.key_open).empty() && !trimmed(after_string).empty() &&
                        !trimmed(before_string).empty() && after.starts_with(after_string);
  return is_whole ? std::optional(after_string.size()) : std::nullopt;
}

// `seam` is all that stands between the arguments of two calls.
void part_calls(std::string seam, Convention& convention) {
  convention.open = convention.head;
  convention.head = take_ending(convention.open, common_ending(convention.open, seam));
  take_ending(seam, convention.head.size());
  const size_t tail = common_start(seam, convention.tail);
  convention.close = convention.tail.substr(tail);
  convention.tail.resize(tail);
  convention.between = seam.substr(tail);
}

void refine_json(Convention& convention) {
  const std::string whole = convention.open + convention.head;
  const size_t name = whole.find(kNameHole);
  const size_t brace = whole.rfind('{');
  if (brace < name && mentions(whole.substr(brace, name - brace), ":")) {
    convention.shape = Shape::object;
    return;
  }
  for (const Spellings::Channels& channels : known_spellings().channels) {
    if (mentions(whole, channels.recipient + channels.tool_prefix) &&
        mentions(whole, channels.channel)) {
      convention = {.shape = Shape::addressed,
                    .head = channels.before_name + kNameHole + channels.after_name,
                    .channels = channels};
      return;
    }
  }
}

bool reads_back(const Convention& convention, std::string_view sample, size_t count) {
  std::vector<ChatCall> calls = sample_calls();
  CallParser parser(convention, {{calls[0].name, std::string(kSampleParameters)},
                                 {calls[1].name, std::string(kSampleParameters)}});
  std::vector<ReplyEvent> events = parser.push("", sample);
  std::ranges::move(parser.finish(CallParser::Ending::complete), std::back_inserter(events));
  return parser.calls() == count && !parser.has_unfinished_call() &&
         events[0].text == calls[0].name;
}

}  // namespace

std::vector<ChatCall> sample_calls() {
  const std::string arguments = R"({"probed_b": "text_b", "probed_a": "text_a", "probed_c": 7777})";
  return {{"call00001", "probed_first", arguments}, {"call00002", "probed_second", arguments}};
}

std::string Convention::marker() const {
  const std::string whole = open + head;
  const std::string_view lead = trimmed(std::string_view(whole).substr(
      0,
      std::min(whole.find_first_of(kHoles), shape == Shape::object ? whole.rfind('{') : kNowhere)));
  if (lead.empty()) return "";
  const std::string_view first = atoms_of(lead).front();
  return std::string(is_marker(first) ? first : lead);
}

std::optional<Convention> derive_convention(const CallSamples& samples) {
  Convention convention;
  convention.sorts_keys = samples.one.find("probed_a") < samples.one.find("probed_b");
  std::vector<std::string_view> marks{"probed_b", "text_b",   "probed_a",
                                      "text_a",   "probed_c", kNumber};
  if (convention.sorts_keys) std::rotate(marks.begin(), marks.begin() + 2, marks.begin() + 4);
  const std::vector<std::string> gaps = split_at(with_holes(samples.one), marks);
  if (gaps.empty() || gaps[0].find(kNameHole) == kNowhere) return std::nullopt;
  const auto closing = read_arguments({gaps[0], gaps[1], gaps[2], gaps[5]}, gaps[6], convention);
  if (!closing) return std::nullopt;
  convention.tail = gaps[6].substr(*closing);

  const size_t opening = gaps[0].size() - convention.head.size();
  const std::vector<std::string> seam =
      split_at(with_holes(samples.two), std::array{kNumber, marks[0]});
  if (!seam.empty() && seam[1].size() >= *closing + opening) {
    part_calls(seam[1].substr(*closing, seam[1].size() - *closing - opening), convention);
  }
  if (convention.head.find(kNameHole) == kNowhere) return std::nullopt;
  if (convention.shape == Shape::json) refine_json(convention);
  const bool is_sound = reads_back(convention, samples.one, 1) &&
                        (!convention.between || reads_back(convention, samples.two, 2));
  return is_sound ? std::optional(convention) : std::nullopt;
}

}  // namespace tensai
