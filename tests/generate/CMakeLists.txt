tensai_add_tests(generate tensai_inference rapidcheck)
target_compile_definitions(generate_test PRIVATE
  TENSAI_PLUGIN_FOLDER="${TENSAI_PLUGIN_OUTPUT_DIRECTORY}")
add_dependencies(generate_test plugins)
