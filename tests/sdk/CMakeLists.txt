find_program(TENSAI_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  string(REPLACE test_ sdk_ name ${name})
  add_test(NAME ${name} COMMAND ${TENSAI_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite})
  # `cmake --install` writes its manifest into the build folder.
  set_tests_properties(${name} PROPERTIES LABELS sdk RESOURCE_LOCK install ENVIRONMENT
    "TENSAI_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endforeach()

# The tests build these against an installed SDK. This target only tells the linter their flags.
file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/sdk/examples/*/*.c
  ${PROJECT_SOURCE_DIR}/sdk/examples/*/*.cpp)
add_library(sdk_examples OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(sdk_examples PRIVATE tensai::sdk)
