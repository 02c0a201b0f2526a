pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
tensai_add_library(jinja PUBLIC tensai_support PRIVATE nlohmann_json::nlohmann_json PkgConfig::utf8proc)
