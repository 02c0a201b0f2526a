tensai_add_tests(scheduler tensai_test_runtime)

# cpu-generic behind the face of a GPU.
set(TENSAI_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
tensai_add_plugin(mock KIND backend SOURCES plugins/mock_gpu.cpp RANK 1000 DEVICE_FILES /dev/null)
target_compile_definitions(mock PRIVATE CPU_GENERIC="$<TARGET_FILE:cpu-generic>")
target_link_libraries(mock PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(scheduler_test PRIVATE MOCK_FOLDER="${TENSAI_PLUGIN_OUTPUT_DIRECTORY}")
add_dependencies(scheduler_test mock)

tensai_add_python_tests(placement LABELS placement ENVIRONMENT
  "${TENSAI_PROGRAM_ENVIRONMENT};MOCK_PLUGIN=$<TARGET_FILE:mock>")
