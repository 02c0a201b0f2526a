tensai_add_python_tests(cli LABELS cli
  ENVIRONMENT TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host)
