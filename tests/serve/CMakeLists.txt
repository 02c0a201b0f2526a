file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  string(REPLACE test_ serve_ name ${name})
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python -B -m pytest -q -p no:cacheprovider ${suite})
  set_tests_properties(${name} PROPERTIES LABELS serve ENVIRONMENT
    "TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
endforeach()
set_tests_properties(serve_soak PROPERTIES LABELS full)
