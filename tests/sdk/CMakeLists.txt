# `cmake --install` writes its manifest into the build folder.
tensai_add_python_tests(sdk LABELS sdk RESOURCE_LOCK install ENVIRONMENT
  "TENSAI_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")

# The tests build these against an installed SDK. This target only tells the linter their flags.
file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/sdk/examples/*/*.c
  ${PROJECT_SOURCE_DIR}/sdk/examples/*/*.cpp)
add_library(sdk_examples OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(sdk_examples PRIVATE tensai::sdk)
