#pragma once

#include <string>

#include "host/text/constraint/schema.hpp"
#include "host/text/tool_calls/input.hpp"

namespace tensai {

// Respells one value as JSON while it arrives. Besides JSON it takes the slips that have one
// reading: single quotes, bare keys and words, Python's literals and `f(k=v)`, raw line ends in a
// string, quoted words within one, a missing or a spare comma, and missing closing brackets.
class LiteralReader {
 public:
  // After the last two, what has been written is unfinished.
  enum class Progress {
    more,
    done,
    ambiguous,   // it may have been misread earlier, as where a string seemed to end
    unreadable,  // all was clear up to the last mark, which can't stand there
  };

  // `raw_quote` is a marker around strings without escapes, and `stop` one that follows the value.
  // Either may be empty, and both must outlive the reader.
  explicit LiteralReader(std::string_view raw_quote = {}, std::string_view stop = {})
      : raw_quote_(raw_quote), stop_(stop) {}

  Progress read(Input& input, std::string& json);

 private:
  enum class Expected { value, key, colon, comma, nothing };

  // Each says whether it got anywhere.
  bool read_structure(Input& input, std::string& json);
  bool read_string(Input& input, std::string& json);
  bool read_word(Input& input, std::string& json);

  void read_mark(Input& input, std::string& json);
  bool is_quote_in_text(char next);
  void begin_item(Input& input, std::string& json);
  void end_item();
  void close(size_t depth, std::string& json);
  bool in_object() const { return json_closers_.ends_with('}'); }

  std::string_view raw_quote_;
  std::string_view stop_;
  Expected expected_ = Expected::value;
  std::string closers_;          // of the open containers, as the model must write them
  std::string json_closers_;     // and as JSON does
  std::string quote_;            // of the open string
  char last_ = 0;                // byte of that string
  bool may_lack_quote_ = false;  // it ends as if its call did
  bool in_inner_quotes_ = false;
  std::string word_;
  bool in_word_ = false;
  bool has_items_ = false;  // in the innermost container
  bool after_space_ = false;
  bool in_doubt_ = false;  // nothing has yet confirmed where the last value ended
  bool broken_ = false;
};

// The text as JSON if it is a value of these types, in JSON's spelling or in Python's. Otherwise a
// string that holds it.
std::string typed_json(std::string_view text, Types types);

}  // namespace tensai
