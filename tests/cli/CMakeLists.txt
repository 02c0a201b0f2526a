tensai_add_python_tests(cli LABELS cli ENVIRONMENT "${TENSAI_PROGRAM_ENVIRONMENT}")
