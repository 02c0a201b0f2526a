pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
tensai_add_library(constraint
  PUBLIC tensai_support
  PRIVATE tensai_tokenizer Boost::headers nlohmann_json::nlohmann_json PkgConfig::PCRE2)
# At -O2, GCC leaves the passes over the vocabulary scalar.
set_source_files_properties(constraint.cpp token_trie.cpp PROPERTIES COMPILE_OPTIONS -O3)
