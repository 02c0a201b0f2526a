// Pictures in a prompt: the text that stands for each, and the tokens whose rows they fill.
#pragma once

#include <functional>

#include "host/core/support/token.hpp"
#include "host/text/chat/chat_request.hpp"

namespace tensai {

class Tokenizer;

// A file that a model's pipeline has accepted.
struct Picture {
  PictureFile file;
  std::string digest;  // of the file's bytes
  std::string text;
  std::vector<uint32_t> part_rows;
};

// The tokens in whose place one part of a picture goes.
struct MediaSpan {
  size_t first;
  size_t count;
  std::shared_ptr<const Picture> picture;
  size_t part;

  size_t end() const { return first + count; }
};

// See abi/pipeline.h for the markers.
struct PictureReader {
  std::string picture_marker;
  std::string row_marker;
  std::function<std::shared_ptr<const Picture>(const PictureFile&)> read;
};

using Pictures = std::vector<std::shared_ptr<const Picture>>;

// For a model that has no way to read them.
[[noreturn]] void refuse_pictures();

// Puts each picture's text where the template has shown it, and returns them in that order. Fails
// if one is not shown. With a `context`, it may throw HopelessPrompt.
Pictures spell_pictures(MarkedText& prompt, std::span<const PictureFile> files,
                        const PictureReader& reader, std::optional<size_t> context);

// Fails unless the tokens have a run of the row marker for each part, and no more.
std::vector<MediaSpan> find_media_spans(std::span<const Token> tokens, const Pictures& pictures,
                                        const PictureReader& reader, const Tokenizer& tokenizer);

}  // namespace tensai
