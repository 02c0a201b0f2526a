#include "host/text/format/pictures.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "host/core/support/fail.hpp"
#include "host/text/chat/conversation.hpp"
#include "host/text/format/prompt.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {
namespace {

// Where `words` stand in what the template wrote.
std::vector<ByteRange> find_written(const MarkedText& prompt, std::string_view words) {
  std::vector<ByteRange> found;
  const auto search = [&](size_t begin, size_t end) {
    const std::string_view stretch = std::string_view(prompt.text).substr(0, end);
    for (size_t at = begin; (at = stretch.find(words, at)) != stretch.npos; at += words.size())
      found.push_back({at, at + words.size()});
  };
  size_t begin = 0;
  for (const ByteRange& range : prompt.plain) search(std::exchange(begin, range.end), range.begin);
  search(begin, prompt.text.size());
  return found;
}

struct Replacement {
  ByteRange range;
  std::string_view text;
};

MarkedText replaced(const MarkedText& prompt, std::vector<Replacement> replacements) {
  replacements.push_back({{prompt.text.size(), prompt.text.size()}});
  std::ranges::sort(replacements, {}, [](const Replacement& each) { return each.range.begin; });
  MarkedText result;
  auto plain = prompt.plain.begin();
  size_t copied = 0;
  for (const auto& [range, text] : replacements) {
    const size_t start = result.text.size();
    for (; plain != prompt.plain.end() && plain->end <= range.begin; ++plain)
      result.plain.push_back({plain->begin - copied + start, plain->end - copied + start});
    result.text.append(prompt.text, copied, range.begin - copied).append(text);
    copied = range.end;
  }
  return result;
}

}  // namespace

void refuse_pictures() {
  fail("this model takes no pictures; a GGUF has its vision tower in a second file, for -mmproj");
}

// A template that knows picture parts prints its marker at or before the label, and any other only
// the label.
Pictures spell_pictures(MarkedText& prompt, std::span<const PictureFile> files,
                        const PictureReader& reader, std::optional<size_t> context) {
  std::vector<std::pair<ByteRange, const PictureFile*>> labels;
  for (const PictureFile& file : files) {
    const std::vector<ByteRange> found = find_written(prompt, picture_label(labels.size()));
    if (found.size() != 1) fail("{}: the chat template has no place for this picture", file.origin);
    labels.emplace_back(found[0], &file);
  }
  std::ranges::sort(labels, {}, [](const auto& label) { return label.first.begin; });

  const std::vector<ByteRange> markers = find_written(prompt, reader.picture_marker);
  auto marker = markers.begin();
  Pictures pictures;
  std::vector<Replacement> replacements;
  size_t rows = 0;
  for (const auto& [label, file] : labels) {
    const Picture& picture = *pictures.emplace_back(reader.read(*file));
    rows = std::reduce(picture.part_rows.begin(), picture.part_rows.end(), rows);
    if (context && rows > 2 * *context) throw HopelessPrompt(*context);
    const bool is_marked = marker != markers.end() && marker->end <= label.begin;
    if (is_marked) replacements.push_back({label});
    replacements.push_back({is_marked ? *marker++ : label, picture.text});
  }
  prompt = replaced(prompt, std::move(replacements));
  return pictures;
}

std::vector<MediaSpan> find_media_spans(std::span<const Token> tokens, const Pictures& pictures,
                                        const PictureReader& reader, const Tokenizer& tokenizer) {
  const std::vector<Token> marker = tokenizer.encode({reader.row_marker});
  if (marker.size() != 1) {
    fail("the model's vocabulary has no token {}, so it was not made for this vision tower",
         reader.row_marker);
  }
  std::vector<MediaSpan> spans;
  auto next = tokens.begin();
  for (const auto& picture : pictures) {
    for (size_t part = 0; part < picture->part_rows.size(); ++part) {
      const size_t count = picture->part_rows[part];
      next = std::search_n(next, tokens.end(), count, marker[0]);
      if (next == tokens.end())
        fail("{}: the prompt has too few {} tokens for it", picture->file.origin,
             reader.row_marker);
      spans.push_back({static_cast<size_t>(next - tokens.begin()), count, picture, part});
      next += static_cast<ptrdiff_t>(count);
    }
  }
  size_t rows = 0;
  for (const MediaSpan& span : spans) rows += span.count;
  if (std::cmp_not_equal(std::ranges::count(tokens, marker[0]), rows))
    fail("the prompt has more {} tokens than its pictures have rows", reader.row_marker);
  return spans;
}

}  // namespace tensai
