tensai_add_fuzz_target(request tensai_server nlohmann_json::nlohmann_json)
target_compile_definitions(fuzz_request PRIVATE
  TENSAI_PLUGIN_FOLDER="${TENSAI_PLUGIN_OUTPUT_DIRECTORY}")
add_dependencies(fuzz_request plugins)
