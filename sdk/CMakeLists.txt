add_library(tensai_sdk INTERFACE)
add_library(tensai::sdk ALIAS tensai_sdk)
target_include_directories(tensai_sdk INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_compile_features(tensai_sdk INTERFACE cxx_std_20)

include(cmake/TensaiAddPlugin.cmake)
