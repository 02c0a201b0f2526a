find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
add_test(NAME bench_compare
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_compare.py)
set_tests_properties(bench_compare PROPERTIES LABELS bench)
