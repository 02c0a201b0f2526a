find_package(OpenSSL REQUIRED COMPONENTS Crypto)
tensai_add_library(serve
  PUBLIC tensai_ask tensai_batch tensai_embed tensai_jinja tensai_tools
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::Crypto)

# The chat page's files, as string literals for page.cpp.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND entries "{\"/${name}\", R\"page(${text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@entries@" @ONLY)
set_source_files_properties(page.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
