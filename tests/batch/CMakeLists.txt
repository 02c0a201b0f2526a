tensai_add_tests(batch tensai_inference tensai_test_runtime rapidcheck)
target_compile_definitions(batch_test PRIVATE
  TENSAI_PLUGIN_FOLDER="${TENSAI_PLUGIN_OUTPUT_DIRECTORY}")
