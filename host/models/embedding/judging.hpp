// Reranking with a decoder: it is asked whether a document answers a query, and the score is the
// log-odds of its saying yes.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "host/core/checkpoint/checkpoint.hpp"
#include "host/text/tokenizer/tokenizer.hpp"

namespace tensai {

// The tokens whose logits make the score: sentence-transformers' LogitScore module.
struct Verdict {
  size_t yes;
  std::optional<size_t> no;

  float score(std::span<const float> logits) const { return logits[yes] - (no ? logits[*no] : 0); }
};

// Nothing for a folder without that module, or for a GGUF, whose head gives the score itself.
std::optional<Verdict> read_verdict(const std::filesystem::path& model);

// Several threads may call it at once.
using PairPrompt = std::function<MarkedText(std::string_view query, std::string_view document)>;

// A GGUF's `rerank` template, or a folder's chat template with the roles `query` and `document`.
// The latter gets `instruction` as a system turn, unless that is empty.
PairPrompt read_pair_prompt(const Checkpoint& checkpoint, const Tokenizer& tokenizer,
                            const std::string& instruction);

}  // namespace tensai
