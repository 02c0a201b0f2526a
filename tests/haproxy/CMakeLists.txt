tensai_add_python_tests(haproxy LABELS haproxy ENVIRONMENT
  "${TENSAI_PROGRAM_ENVIRONMENT};MOCK_PLUGIN=$<TARGET_FILE:mock>")
