pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
tensai_add_library(scheduler PUBLIC tensai_graph tensai_registry PRIVATE PkgConfig::XXHASH)
