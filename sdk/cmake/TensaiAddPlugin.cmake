# tensai_add_plugin(<name> KIND family|backend SOURCES <file>...
#                   [ARCHITECTURES <name>...] [RANK <number>] [CPU_FEATURES <feature>...]
#                   [DEVICE_FILES <glob>...] [PICTURES])
#
# Builds <name>.so as the target <name>, with its manifest embedded and one symbol exported.
# ARCHITECTURES are the GGUF architectures and Hugging Face model types that a family runs.
# A higher RANK comes earlier in the registry. CPU_FEATURES are spelled as the compiler's -m
# options: they are enabled for the sources, and the host checks them before it loads the plugin.
# A backend with DEVICE_FILES is opened for a model only if one exists, or the user names it.
# PICTURES links the libraries behind tensai/pictures.hpp.
function(tensai_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg PICTURES "KIND;RANK"
    "SOURCES;ARCHITECTURES;CPU_FEATURES;DEVICE_FILES")
  if(NOT arg_KIND MATCHES "^(family|backend)$")
    message(FATAL_ERROR "tensai_add_plugin(${name}): KIND must be family or backend")
  endif()
  if(NOT DEFINED arg_RANK)
    set(arg_RANK 0)
  endif()
  foreach(field ARCHITECTURES CPU_FEATURES DEVICE_FILES)
    list(TRANSFORM arg_${field} REPLACE "^.+$" "\\\\\"\\0\\\\\"" OUTPUT_VARIABLE quoted)
    list(JOIN quoted ", " json_${field})
  endforeach()

  # The manifest is in the project's own language, so that a C plugin needs no C++ compiler.
  set(manifest ${CMAKE_CURRENT_BINARY_DIR}/${name}_manifest.c)
  if(NOT CMAKE_C_COMPILER_LOADED)
    string(APPEND manifest pp)
  endif()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/manifest.c.in ${manifest} @ONLY)

  add_library(${name} MODULE ${arg_SOURCES} ${manifest})
  target_link_libraries(${name} PRIVATE tensai::sdk)
  if(arg_PICTURES)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(TENSAI_PICTURES REQUIRED IMPORTED_TARGET
      libexif libturbojpeg libwebp libwebpdemux spng)
    target_link_libraries(${name} PRIVATE PkgConfig::TENSAI_PICTURES)
    # At -O2, GCC leaves the loops over pixels scalar.
    target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
  endif()
  list(TRANSFORM arg_CPU_FEATURES PREPEND -m OUTPUT_VARIABLE feature_options)
  # With no build type, CMake would not optimize at all.
  target_compile_options(${name} PRIVATE ${feature_options} $<$<CONFIG:>:-O2>)
  # Hiding the standard library's inline functions too keeps one plugin's instruction set out of
  # another's code.
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
  if(TENSAI_PLUGIN_OUTPUT_DIRECTORY)
    set_target_properties(${name} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${TENSAI_PLUGIN_OUTPUT_DIRECTORY})
  endif()
endfunction()
