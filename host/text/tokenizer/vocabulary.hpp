#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/support/token.hpp"
#include "host/text/tokenizer/hashing.hpp"

namespace tensai::tokenizer {

inline constexpr Token kNoToken = -1;
inline constexpr size_t kMaxTokens = size_t{1} << 22;
// For tokens that are searched for at each position of a text.
inline constexpr size_t kMaxTokenBytes = 1024;

enum class Kind : uint8_t {
  ordinary,
  added,    // found in the text as written, before it is split
  control,  // the same, but never in plain text
  byte,     // spelled <0x0A>
  unused,
};

// How tokens' spellings stand for bytes.
struct Notation {
  bool byte_level = false;  // GPT-2's one printable character for each byte
  bool space_sign = false;  // SentencePiece's ▁
  // WordPiece marks either the tokens that start a word or those that continue one.
  std::string word_start;
  std::string continuation;
};

// The spelling of any bytes in the byte-level notation.
std::string spell_bytes(std::string_view bytes);
// The byte that a spelling such as <0x0A> names.
std::optional<uint8_t> named_byte(std::string_view spelling);

// The tokens by id and by spelling.
class Vocabulary {
 public:
  // The spellings' bytes must outlive the vocabulary.
  Vocabulary(std::vector<std::string_view> spellings, std::vector<Kind> kinds, Notation notation);

  size_t size() const { return spellings_.size(); }
  bool contains(int64_t id) const { return id >= 0 && static_cast<size_t>(id) < size(); }
  const Notation& notation() const { return notation_; }
  std::string_view spelling(Token token) const { return spellings_[token]; }
  Kind kind(Token token) const { return kinds_[token]; }
  std::string_view piece(Token token) const {
    return std::string_view(pieces_).substr(piece_starts_[token],
                                            piece_starts_[token + 1] - piece_starts_[token]);
  }

  // These give kNoToken when there is none.
  Token find(std::string_view spelling) const;
  // Only a token that ordinary text may become.
  Token find_text(std::string_view spelling) const {
    const Token token = find(spelling);
    return token != kNoToken && is_text(token) ? token : kNoToken;
  }
  bool is_text(Token token) const { return kind(token) <= Kind::added; }

  // Appends a byte token for each byte, if they all have one.
  bool append_bytes(std::string_view bytes, std::vector<Token>& tokens) const;

 private:
  struct Slot {
    uint32_t check;  // from the hash, and never zero
    Token token;

    bool is_free() const { return check == 0; }
  };

  std::pair<Slot&, uint32_t> locate(std::string_view spelling) const;
  void append_piece(Token token);

  std::vector<std::string_view> spellings_;
  std::vector<Kind> kinds_;
  Notation notation_;
  Slots<Slot> index_;
  std::array<Token, 256> byte_tokens_;
  std::string pieces_;
  std::vector<size_t> piece_starts_;
};

}  // namespace tensai::tokenizer
