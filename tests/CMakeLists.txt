find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)
# RapidCheck uses std::aligned_storage, which Clang reports even in a system header.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# Beside bin/, so that test programs find the plugin folder as the host does.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

# Makes the current folder's sources into the test program <name>_test, linked to the further
# arguments.
function(tensai_add_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE tensai_test_support GTest::gmock_main ${ARGN})
  # Optimizing GoogleTest's macros takes longer than running them.
  target_compile_options(${name}_test PRIVATE -O0)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 LABELS ${name})
endfunction()

# Debian's own, which has pytest and NumPy, whatever comes first in PATH.
find_program(TENSAI_PYTHON python3 HINTS /usr/bin REQUIRED)

# Makes each test_<x>.py of the current folder the test <prefix>_<x>, with the further arguments as
# its properties.
function(tensai_add_python_tests prefix)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "")
  file(GLOB suites CONFIGURE_DEPENDS test_*.py)
  foreach(suite IN LISTS suites)
    cmake_path(GET suite STEM name)
    string(REPLACE test_ ${prefix}_ name ${name})
    add_test(NAME ${name} COMMAND ${TENSAI_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite})
    set_tests_properties(${name} PROPERTIES ${arg_UNPARSED_ARGUMENTS})
  endforeach()
endfunction()

# For suites that run the built program through the helpers of tests/cli and tests/serve.
set(TENSAI_PROGRAM_ENVIRONMENT TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host
  PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/cli:${CMAKE_CURRENT_SOURCE_DIR}/serve)

tensai_add_subdirectories()
