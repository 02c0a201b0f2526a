#pragma once

#include <nlohmann/json.hpp>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/text/tokenizer/text_decoder.hpp"
#include "tests/checkpoint/model_files.hpp"

namespace tensai::test {

using Tokens = std::vector<Token>;

// The first tokens of every tokenizer in data/.
inline constexpr Token kUnknown = 0;
inline constexpr Token kBos = 1;
inline constexpr Token kEos = 2;
inline constexpr Token kEnd = 3;

inline std::filesystem::path data_path(const std::string& name) {
  return source_path("tokenizer/data") / name;
}
inline nlohmann::json read_data(const std::string& name) {
  return nlohmann::json::parse(read_file(data_path(name)));
}

// A tokenizer with the checkpoint that it needs.
class Loaded {
 public:
  explicit Loaded(Files files) : checkpoint_(open_folder(std::move(files))) {}
  explicit Loaded(const Gguf& file, const TextRules& rules = {})
      : checkpoint_(open_gguf(file, rules)) {}
  // A GGUF or a tokenizer.json; a bare name is one in data/.
  explicit Loaded(const std::string& name)
      : checkpoint_(name.ends_with(".gguf")
                        ? Checkpoint::open(data_path(name))
                        : open_folder({{"tokenizer.json", read_file(data_path(name))}})) {}

  const Tokenizer* operator->() const { return &tokenizer_; }
  Tokens parse(std::string text) const { return tokenizer_.encode({.text = std::move(text)}); }

  std::string decode(const Tokens& tokens, TextDecoder::Options options = {}) const {
    TextDecoder decoder(tokenizer_, options);
    std::string text;
    for (const Token token : tokens) text += decoder.push(token);
    return text + decoder.finish();
  }

  TextDecoder decoder() const { return TextDecoder(tokenizer_); }

 private:
  Checkpoint open_folder(Files files) const {
    write_model_folder(folder_.path(), std::move(files));
    return Checkpoint::open(folder_.path());
  }

  Checkpoint open_gguf(const Gguf& file, const TextRules& rules) const {
    write_file(folder_ / "m.gguf", file.bytes());
    Checkpoint checkpoint = Checkpoint::open(folder_ / "m.gguf");
    checkpoint.set_text_rules(rules);
    return checkpoint;
  }

  TempDir folder_;
  Checkpoint checkpoint_;
  Tokenizer tokenizer_ = Tokenizer::load(checkpoint_);
};

}  // namespace tensai::test
