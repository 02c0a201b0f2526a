# find_package(tensai-sdk) gives the target tensai::sdk and the function tensai_add_plugin().
include(${CMAKE_CURRENT_LIST_DIR}/tensai-sdk-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TensaiAddPlugin.cmake)
