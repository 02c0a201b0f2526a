# All of these are slow: three of them build the whole project again.
foreach(name clone debian arm64)
  add_test(NAME packaging_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh)
  set_tests_properties(packaging_${name} PROPERTIES
    LABELS full RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 7200
    ENVIRONMENT TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host)
endforeach()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  tensai_add_python_tests(packaging LABELS full ENVIRONMENT
    "TENSAI_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/sdk")
endif()
