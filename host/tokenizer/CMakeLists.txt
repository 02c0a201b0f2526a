pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
tensai_add_library(tokenizer
  PUBLIC tensai_checkpoint tensai_spellings
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::PCRE2 PkgConfig::UTF8PROC)
