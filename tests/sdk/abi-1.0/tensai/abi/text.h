// What a family says of its models' text, beyond what their files state. A family need not offer
// this interface.
#ifndef TENSAI_ABI_TEXT_H
#define TENSAI_ABI_TEXT_H

#include <stdint.h>

#define TENSAI_TEXT_ID "tensai.text/1"

// The strings are UTF-8 and live as long as the process. Null or "" states nothing.
typedef struct tensai_text_interface {
  uint32_t struct_size;
  // In a GGUF with SentencePiece's BPE, chat markers take the white space after them.
  uint32_t markers_strip_after;

  // What this value of a GGUF's `tokenizer.ggml.pre` stands for: words are the matches of a PCRE2
  // pattern, and the stretches between them.
  const char* pre_tokenizer_name;
  const char* pre_tokenizer_pattern;
  uint32_t pre_tokenizer_nfc;             // the text is put in NFC first
  uint32_t pre_tokenizer_ignores_merges;  // a word that is a token is taken whole

  const char* reasoning_opener;
  const char* reasoning_closer;

  // Around a tool call, which is {"name": ..., "arguments": {...}}. The closer is optional.
  const char* call_opener;
  const char* call_closer;
  uint64_t calls_in_list;  // they are around one JSON list of all the calls
} tensai_text_interface;

#endif
