pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
tensai_add_library(screen PUBLIC tensai_text PRIVATE PkgConfig::UTF8PROC)
tensai_compile_together(tensai_screen)
