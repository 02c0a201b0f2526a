tensai_add_library(constraint
  PUBLIC tensai_support
  PRIVATE tensai_tokenizer Boost::headers nlohmann_json::nlohmann_json)
# At -O2, GCC leaves the passes over the vocabulary scalar.
set_source_files_properties(constraint.cpp token_trie.cpp PROPERTIES COMPILE_OPTIONS -O3)
