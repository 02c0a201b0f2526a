// How models spell what their files do not state. An architecture does not tell which of these a
// model uses, so they belong to no family's plugin. They are read from the `spellings.json` of each
// plugin folder, whose fields docs/spellings.md explains.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/support/token.hpp"

namespace tensai {

struct Spellings {
  struct PreTokenizer {
    std::vector<std::string> names;
    std::string pattern;         // GPT-2's when empty
    bool single_digits = false;  // before the pattern
    bool nfc = false;
    bool ignore_merges = false;
    bool adds_bos = false;  // in files that do not say
    // A token and its id, which show that a file without a name for its pre-tokenizer has this one.
    std::optional<std::pair<std::string, Token>> known_by;
  };

  struct EndToken {
    std::string token;
    std::vector<std::string> unless;  // in a vocabulary with one of these, it means something else
  };

  // The markers that stand before each part of a text whose middle is to be filled in.
  struct Infill {
    std::string prefix, suffix, middle;
  };

  struct Reasoning {
    std::string opener, closer;
    std::string opens_after;  // a marker after which the model expects the opener in its prompt
  };

  // A reply that is a row of messages, each:  start role  channel NAME  message TEXT  end
  struct Channels {
    std::string start, role, channel, message, end;
    std::string call_end;                 // in place of `end`, after a call
    std::string reasoning, answer;        // the names of two channels
    std::string recipient, tool_prefix;   // in a call's header, before the tool's name
    std::string before_name, after_name;  // the whole of that header, as the model writes it
  };

  // For the chat templates that describe calls, but print none.
  struct ToolCalls {
    std::vector<std::string> mentions;  // a chat template must have all of these
    std::vector<std::string> unless;    // and none of these
    std::string source;                 // a Jinja template that prints `calls`
  };

  // Adds a file's entries after the others. Its errors do not name the file.
  void add(std::string_view json);

  std::vector<PreTokenizer> pre_tokenizers;
  std::vector<std::string> needs_bos;  // a vocabulary with one of these tokens always does
  std::vector<EndToken> end_tokens;
  std::vector<Infill> infill;
  std::vector<Reasoning> reasoning;
  std::vector<Channels> channels;
  std::vector<ToolCalls> tool_calls;
};

// Those of the plugin folders, in their order. They are read once, at the first call. Fails for a
// faulty file, and if there is none.
const Spellings& known_spellings();

// Names the folders that come before the usual ones. Only before the first call of the above.
void read_spellings_first_from(std::vector<std::filesystem::path> folders);

}  // namespace tensai
