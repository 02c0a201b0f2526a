tensai_add_tests(registry tensai_test_runtime)

# Plugins that must be skipped, in a folder of their own.
set(TENSAI_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/faulty)
tensai_add_plugin(aborts KIND backend SOURCES plugins/aborts.c ARCHITECTURES placeholder)
tensai_add_plugin(refuses KIND family SOURCES plugins/refuses.c ARCHITECTURES stubborn)
add_dependencies(registry_test aborts refuses)
target_compile_definitions(registry_test PRIVATE FAULTY_DIR="${TENSAI_PLUGIN_OUTPUT_DIRECTORY}")
tensai_add_python_tests(registry LABELS registry)
