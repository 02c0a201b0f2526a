# These suites need the official clients, which this wrapper's environment has.
set(TENSAI_PYTHON ${CMAKE_CURRENT_SOURCE_DIR}/python)
tensai_add_python_tests(serve LABELS serve ENVIRONMENT
  "TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
set_tests_properties(serve_soak PROPERTIES LABELS full)
