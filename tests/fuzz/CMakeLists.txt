add_library(fuzz_mutations OBJECT mutations.cpp)
target_link_libraries(fuzz_mutations PUBLIC tensai_test_support GTest::gmock_main rapidcheck)
target_compile_options(fuzz_mutations PRIVATE -O0)
add_library(fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(fuzz_entry PUBLIC tensai_test_support)

set(TENSAI_FUZZ_SECONDS 20 CACHE STRING "How long the slow suite runs each fuzzer")
if(TENSAI_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(with_libfuzzer ON)
  # Tracing the arithmetic too would only slow the fuzzers and the other tests.
  foreach(reader chat checkpoint cli completion constraint format generate graph http hub jinja
                 platform protocols registry screen service spellings tokenizer tool_calls)
    target_compile_options(tensai_${reader} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  set_source_files_properties(${PROJECT_SOURCE_DIR}/host/core/scheduler/pack_cache.cpp
    TARGET_DIRECTORY tensai_scheduler PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()

# Makes the current folder's sources, which define target.hpp, into the test program fuzz_<name>_test
# and, where libFuzzer is at hand, into <name>_fuzzer. Both link to the further arguments.
function(tensai_add_fuzz_target name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzz_${name} OBJECT ${sources})
  target_link_libraries(fuzz_${name} PUBLIC tensai_test_support ${ARGN})
  target_compile_options(fuzz_${name} PRIVATE -O0)

  add_executable(fuzz_${name}_test)
  target_link_libraries(fuzz_${name}_test PRIVATE fuzz_${name} fuzz_mutations)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name}_test)
  set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 LABELS fuzz)

  if(with_libfuzzer)
    add_executable(${name}_fuzzer)
    target_link_libraries(${name}_fuzzer PRIVATE fuzz_${name} fuzz_entry -fsanitize=fuzzer)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus)
    add_test(NAME ${name}_fuzzer COMMAND ${name}_fuzzer -max_total_time=${TENSAI_FUZZ_SECONDS}
      -timeout=20 -malloc_limit_mb=512 corpus)
    set_tests_properties(${name}_fuzzer PROPERTIES LABELS fuzzers)
  endif()
endfunction()

tensai_add_subdirectories()
