if(NOT TARGET vulkan)
  return()
endif()

# The tests run on lavapipe, so that they say the same on every machine.
file(GLOB drivers /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json
  /usr/share/vulkan/icd.d/lvp_icd.json)
set(TENSAI_VULKAN_TEST_DRIVER "${drivers}" CACHE FILEPATH "The manifest of the driver to test on")
set(environment VK_ICD_FILENAMES=${TENSAI_VULKAN_TEST_DRIVER}
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver_leaks.txt:print_suppressions=0)
set(validation VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
  VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1)

add_executable(vulkan_test families_test.cpp ops_test.cpp)
target_link_libraries(vulkan_test PRIVATE tensai_test_runtime GTest::gmock_main)
target_compile_options(vulkan_test PRIVATE -O0)

# One process for each suite and variant, since a process compiles each pipeline once.
function(add_variant_tests variant disabled)
  foreach(suite Ops Families)
    string(TOLOWER vulkan_${suite}_${variant} name)
    add_test(NAME ${name} COMMAND vulkan_test --gtest_filter=Vulkan${suite}.*)
    set_tests_properties(${name} PROPERTIES LABELS vulkan FAIL_REGULAR_EXPRESSION "Validation Error"
      ENVIRONMENT "${environment};${validation};TENSAI_VULKAN_DISABLE=${disabled}")
  endforeach()
endfunction()

add_variant_tests(plain integer-dot,cooperative-matrix)
add_variant_tests(integer_dot cooperative-matrix)
option(TENSAI_VULKAN_TEST_MATRICES "The driver for the tests has cooperative matrices" OFF)
if(TENSAI_VULKAN_TEST_MATRICES)
  add_variant_tests(cooperative_matrix "")
endif()

find_library(TENSAI_VULKAN_LOADER libvulkan.so.1 REQUIRED)
add_library(mock_vulkan_loader MODULE mock_loader.c)
target_include_directories(mock_vulkan_loader SYSTEM PRIVATE ${TENSAI_VULKAN_INCLUDE})
target_compile_definitions(mock_vulkan_loader PRIVATE REAL_LOADER="${TENSAI_VULKAN_LOADER}")
target_link_libraries(mock_vulkan_loader PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(mock_vulkan_loader PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY mock)

add_test(NAME vulkan_commands COMMAND ${TENSAI_PYTHON} -B -m pytest -q -p no:cacheprovider
  ${CMAKE_CURRENT_SOURCE_DIR})
list(APPEND environment TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host
  MOCK_LOADER_DIR=${CMAKE_CURRENT_BINARY_DIR}/mock
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/serve)
set_tests_properties(vulkan_commands PROPERTIES LABELS vulkan ENVIRONMENT "${environment}")
