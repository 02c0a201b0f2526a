tensai_add_library(test_support PUBLIC tensai_core GTest::gmock)
target_compile_definitions(tensai_test_support PRIVATE TENSAI_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
