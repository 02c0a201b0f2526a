add_library(tensai_sdk INTERFACE)
add_library(tensai::sdk ALIAS tensai_sdk)
target_include_directories(tensai_sdk INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# Plugins that were written for ABI 1.0 compile these headers as C++20.
target_compile_features(tensai_sdk INTERFACE cxx_std_20)

include(cmake/TensaiAddPlugin.cmake)

# The package's version is the ABI's.
file(STRINGS include/tensai/abi/plugin.h abi REGEX "^#define TENSAI_ABI_M")
list(TRANSFORM abi REPLACE "^.* " "")
list(JOIN abi . abi)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(tensai-sdk-config-version.cmake
  VERSION ${abi} COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tensai-sdk-dev)
set(package_folder share/cmake/tensai-sdk)
set_target_properties(tensai_sdk PROPERTIES EXPORT_NAME sdk)
install(TARGETS tensai_sdk EXPORT tensai-sdk INCLUDES DESTINATION include)
install(EXPORT tensai-sdk NAMESPACE tensai:: FILE tensai-sdk-targets.cmake
  DESTINATION ${package_folder})
install(DIRECTORY cmake/ DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tensai-sdk-config-version.cmake
  DESTINATION ${package_folder})
install(DIRECTORY include/ DESTINATION include)
install(DIRECTORY examples DESTINATION share/tensai PATTERN build EXCLUDE)
