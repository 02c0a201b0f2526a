#include "host/text/tool_calls/landmarks.hpp"

#include <algorithm>

#include "host/text/tool_calls/pattern.hpp"

namespace tensai {

using Shape = Convention::Shape;

std::vector<Start> starts_of(const Convention& convention) {
  using enum Start::Where;
  if (convention.shape == Shape::addressed) {
    const Spellings::Channels& channels = convention.channels;
    return {{channels.channel, anywhere, true},
            {channels.start, anywhere},
            {channels.recipient + channels.tool_prefix, first}};
  }
  const bool is_object = convention.shape == Shape::object;
  std::string whole = convention.open + convention.head;
  if (is_object) whole.resize(whole.rfind('{'));
  const bool has_marker = !convention.marker().empty();
  const size_t lead = std::min(whole.find_first_of(kHoles), whole.size());
  const size_t head = std::min(whole.find_first_not_of(kWhiteSpace, convention.open.size()), lead);
  std::vector<Start> starts{{std::string(trimmed(whole)), has_marker ? anywhere : first, has_marker,
                             head == 0, is_object}};
  size_t at = 0;
  for (const std::string_view atom : atoms_of(std::string_view(whole).substr(0, lead))) {
    at += atom.size();
    const bool at_tag = at < lead && whole[at] == '<';
    if (!at_tag && at != head && at != lead && whole[at] != '[') continue;
    starts.push_back({whole.substr(at), at_tag ? anywhere : alone, false, at == head, is_object});
  }
  if (const std::string marker = convention.marker(); is_marker(marker) && !is_object) {
    starts.push_back({marker + whole.substr(lead), anywhere});
  }
  // Small models often answer with a call's JSON alone, or in a tag of their own choice.
  starts.push_back({.pattern = "", .where = alone, .is_object = true});
  starts.push_back({.pattern = {'<', kKeyHole, '>'}, .where = alone, .is_object = true});
  return starts;
}

std::vector<std::string> fillers_of(const Convention& convention) {
  const std::string after = convention.tail + convention.between.value_or("") + convention.close;
  std::vector<std::string> fillers{",", ";", "}", "]", "```", {'<', '/', kKeyHole, '>'}};
  if (convention.shape == Shape::addressed) {
    return {convention.channels.end, convention.channels.call_end};
  }
  for (const std::string_view atom : atoms_of(after)) {
    if (!trimmed(atom).empty() && !mentions(kHoles, atom)) fillers.emplace_back(atom);
  }
  return fillers;
}

std::string stop_of(const Convention& convention) {
  const std::string pattern = convention.tail + convention.close;
  const std::vector<std::string_view> atoms = atoms_of(pattern);
  const auto marker = std::ranges::find_if(atoms, is_marker);
  return marker == atoms.end() ? "" : std::string(*marker);
}

}  // namespace tensai
