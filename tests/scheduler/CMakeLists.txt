tensai_add_tests(scheduler tensai_test_runtime)

# cpu-generic behind the face of a GPU.
set(TENSAI_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
tensai_add_plugin(mock KIND backend SOURCES plugins/mock_gpu.cpp RANK 1000)
target_compile_definitions(mock PRIVATE CPU_GENERIC="$<TARGET_FILE:cpu-generic>")
target_link_libraries(mock PRIVATE ${CMAKE_DL_LIBS})

add_test(NAME scheduler_gpus COMMAND
  ${TENSAI_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_gpus.py)
set_tests_properties(scheduler_gpus PROPERTIES LABELS scheduler ENVIRONMENT
  "TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host;MOCK_PLUGIN=$<TARGET_FILE:mock>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/serve")
