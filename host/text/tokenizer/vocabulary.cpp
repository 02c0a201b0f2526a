#include "host/text/tokenizer/vocabulary.hpp"

#include <charconv>

#include "host/text/tokenizer/pre_tokenizers.hpp"
#include "host/text/tokenizer/unicode.hpp"

namespace tensai::tokenizer {
namespace {

// Printable Latin-1 bytes stand for themselves; the others take the code points from 256 on.
struct ByteAlphabet {
  std::array<int16_t, 256> point_of{};
  std::array<int16_t, 0x800> byte_of{};  // for each code point of up to two bytes, or -1

  constexpr ByteAlphabet() {
    byte_of.fill(-1);
    int16_t spare = 256;
    for (int16_t byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      point_of[byte] = printable ? byte : spare++;
      byte_of[point_of[byte]] = byte;
    }
  }
};

constexpr ByteAlphabet kByteAlphabet;

// A spelling with a character outside the alphabet stands for itself.
void append_byte_level(std::string& out, std::string_view spelling) {
  const size_t start = out.size();
  for (size_t i = 0; i < spelling.size(); ++i) {
    size_t point = static_cast<uint8_t>(spelling[i]);
    if (point >= 0x80) {
      const bool two_bytes = point >> 5 == 0b110 && i + 1 < spelling.size();
      point = two_bytes ? (point & 0x1F) << 6 | (spelling[++i] & 0x3F) : 0;
    }
    if (kByteAlphabet.byte_of[point] < 0) {
      out.replace(start, std::string::npos, spelling);
      return;
    }
    out += static_cast<char>(kByteAlphabet.byte_of[point]);
  }
}

void append_with_spaces(std::string& out, std::string_view spelling) {
  for (size_t sign = 0; (sign = spelling.find(kSpaceSign)) != std::string_view::npos;) {
    out.append(spelling.substr(0, sign)) += ' ';
    spelling.remove_prefix(sign + kSpaceSign.size());
  }
  out += spelling;
}

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const uint8_t byte : bytes) unicode::append(spelling, kByteAlphabet.point_of[byte]);
  return spelling;
}

std::optional<uint8_t> named_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>'))
    return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5])
    return std::nullopt;
  return byte;
}

Vocabulary::Vocabulary(std::vector<std::string_view> spellings, std::vector<Kind> kinds,
                       Notation notation)
    : spellings_(std::move(spellings)),
      kinds_(std::move(kinds)),
      notation_(std::move(notation)),
      index_(size()) {
  byte_tokens_.fill(kNoToken);
  piece_starts_.reserve(size() + 1);
  size_t bytes = size();
  for (const std::string_view spelling : spellings_) bytes += spelling.size();
  pieces_.reserve(bytes);

  for (Token token = 0; contains(token); ++token) {
    piece_starts_.push_back(pieces_.size());
    append_piece(token);
  }
  piece_starts_.push_back(pieces_.size());
  for (Token token = 0; contains(token); ++token) {
    const auto [slot, check] = locate(spelling(token));
    if (slot.is_free() || kind(token) < kind(slot.token)) slot = {check, token};
  }
}

void Vocabulary::append_piece(Token token) {
  const std::string_view text = spelling(token);
  const Kind of = kind(token);
  if (of == Kind::unused) return;
  if (const auto byte = of == Kind::byte ? named_byte(text) : std::nullopt) {
    byte_tokens_[*byte] = token;
    pieces_ += static_cast<char>(*byte);
  } else if (of == Kind::ordinary && notation_.byte_level) {
    append_byte_level(pieces_, text);
  } else if (of == Kind::ordinary && !notation_.continuation.empty()) {
    const bool continues = text.starts_with(notation_.continuation);
    pieces_.append(continues ? "" : " ")
        .append(text.substr(continues ? notation_.continuation.size() : 0));
  } else if (of != Kind::control && notation_.space_sign) {
    append_with_spaces(pieces_, text);
  } else {
    pieces_ += text;
  }
}

std::pair<Vocabulary::Slot&, uint32_t> Vocabulary::locate(std::string_view spelling) const {
  const size_t hash = std::hash<std::string_view>()(spelling);
  const auto check = static_cast<uint32_t>(hash >> 32) | 1;
  const auto matches = [&](const Slot& slot) {
    return slot.check == check && spellings_[slot.token] == spelling;
  };
  return {index_.probe(hash, matches), check};
}

Token Vocabulary::find(std::string_view spelling) const {
  const Slot& slot = locate(spelling).first;
  return slot.is_free() ? kNoToken : slot.token;
}

bool Vocabulary::append_bytes(std::string_view bytes, std::vector<Token>& tokens) const {
  if (std::ranges::any_of(bytes, [&](uint8_t byte) { return byte_tokens_[byte] == kNoToken; }))
    return false;
  for (const uint8_t byte : bytes) tokens.push_back(byte_tokens_[byte]);
  return true;
}

}  // namespace tensai::tokenizer
