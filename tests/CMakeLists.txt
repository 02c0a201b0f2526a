find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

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

tensai_add_subdirectories()
