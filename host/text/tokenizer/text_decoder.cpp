#include "host/text/tokenizer/text_decoder.hpp"

#include <utility>

#include "host/text/tokenizer/unicode.hpp"

namespace tensai {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

// Whether more bytes could make `start` a character. Only a second byte's range varies with the
// first, and each such range reaches one end of 80..BF.
bool can_complete(const std::string& start) {
  for (const char* rest : {"\x80\x80\x80", "\xBF\xBF\xBF"}) {
    if (unicode::valid_length(start + rest) >= start.size()) return true;
  }
  return false;
}

}  // namespace

TextDecoder::TextDecoder(const Tokenizer& tokenizer, Options options)
    : tokenizer_(tokenizer),
      drop_space_(tokenizer.adds_leading_space() && !options.continues_text) {}

std::string TextDecoder::push(Token token) {
  std::string_view piece = tokenizer_.piece(token);
  if (!piece.empty() && std::exchange(drop_space_, false) && piece.front() == ' ') {
    piece.remove_prefix(1);
  }
  if (partial_.empty() && unicode::is_valid(piece)) return std::string(piece);

  std::string text;
  for (const char byte : piece) {
    if (!can_complete(partial_ + byte)) text += finish();
    partial_ += byte;
    if (unicode::is_valid(partial_)) {
      text += std::exchange(partial_, {});
    } else if (!can_complete(partial_)) {
      text += finish();
    }
  }
  return text;
}

std::string TextDecoder::finish() {
  return std::string(std::exchange(partial_, {}).empty() ? "" : kReplacement);
}

}  // namespace tensai
