pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
tensai_add_layer(text ABOVE core LIBRARIES PkgConfig::PCRE2 PkgConfig::UTF8PROC)

# At -O2, GCC leaves the passes over the vocabulary scalar.
set_source_files_properties(constraint/constraint.cpp constraint/token_trie.cpp PROPERTIES
  COMPILE_OPTIONS -O3)
