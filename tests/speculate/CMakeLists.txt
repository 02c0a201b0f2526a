tensai_add_tests(speculate tensai_inference tensai_test_runtime rapidcheck)
target_compile_definitions(speculate_test PRIVATE
  TENSAI_PLUGIN_FOLDER="${TENSAI_PLUGIN_OUTPUT_DIRECTORY}")
