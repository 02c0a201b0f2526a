tensai_add_layer(server ABOVE inference models text core LIBRARIES OpenSSL::Crypto)

# The chat page's files, as string literals for page.cpp.
file(GLOB page_files CONFIGURE_DEPENDS service/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND entries "{\"/${name}\", R\"page(${text})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(tensai_service PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
