cmake_minimum_required(VERSION 4.4)
project(tensai-host VERSION 0.1.0 LANGUAGES C CXX)

# Clang builds the fuzzers, on GCC's standard library.
set(oldest_GNU 16)
set(oldest_Clang 22)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}. "
    "Name GCC ${oldest_GNU} or later in CC and CXX, and delete ${PROJECT_BINARY_DIR}.")
endif()

option(TENSAI_WERROR "Treat compiler warnings as errors" OFF)
option(TENSAI_UNITY "Compile the sources of each folder as one unit" ON)
option(TENSAI_THIS_CPU_ONLY "Of the tuned CPU backends, build only the best for this machine" OFF)
set(TENSAI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
include(CTest)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no modules, and a source that is scanned for them is left out of a unity build.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TENSAI_WERROR})

# Designated initializers leave out options on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(TENSAI_SANITIZE)
  set(TENSAI_SANITIZE_OPTIONS -fsanitize=${TENSAI_SANITIZE} -fno-sanitize-recover=all -Og -g1)
  add_compile_options(${TENSAI_SANITIZE_OPTIONS})
  add_link_options(-fsanitize=${TENSAI_SANITIZE})
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# The build tree has the shape of an installation, so the host finds its plugins the same way.
set(TENSAI_PLUGIN_SUBDIR lib/tensai/plugins)
set(TENSAI_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${TENSAI_PLUGIN_SUBDIR})
# Otherwise the build's library path ends in an empty entry, which means the working directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
option(CMAKE_INSTALL_RPATH_USE_LINK_PATH "Look for libraries where they were when linked" ON)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tensai-host)

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Adds each folder below the current one that has a CMakeLists.txt.
function(tensai_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Most of a small file's compile time goes to headers and templates that its neighbours use too.
# A source with compile options of its own stays apart.
function(tensai_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TENSAI_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Makes the current folder's sources into the library tensai_<name>. Further arguments are those
# of target_link_libraries.
function(tensai_add_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(tensai_${name} STATIC ${sources})
  target_include_directories(tensai_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tensai_${name} ${ARGN})
endfunction()

add_subdirectory(sdk)
add_subdirectory(registry)
add_subdirectory(plugins)
add_subdirectory(host)
add_subdirectory(cli)
install(FILES packaging/systemd/tensai-host.service DESTINATION lib/systemd/system)
install(FILES packaging/haproxy/haproxy.cfg DESTINATION share/doc/tensai-host/examples)
install(FILES README.md DESTINATION share/doc/tensai-host)
install(DIRECTORY docs DESTINATION share/doc/tensai-host)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
