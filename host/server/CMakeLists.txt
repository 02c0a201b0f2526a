tensai_add_layer(server ABOVE inference models text core LIBRARIES OpenSSL::Crypto)

# The chat page is built into the program, with the libraries that it uses.
set(page_arrays "")
set(page_entries "")

# Serves the file at `path` as /<name>.
function(tensai_embed name path)
  string(MAKE_C_IDENTIFIER "page_${name}" array)
  # ccache does not follow #embed, so the text that it sees must change with the file.
  file(SHA256 ${path} hash)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  string(APPEND page_arrays "constexpr unsigned char ${array}[] = {  // ${hash}\n#embed \"${path}\"\n};\n")
  string(APPEND page_entries "{\"/${name}\", ${array}},\n")
  return(PROPAGATE page_arrays page_entries)
endfunction()

file(GLOB own_files CONFIGURE_DEPENDS service/page/*.html service/page/*.css service/page/*.js)
foreach(path IN LISTS own_files)
  cmake_path(GET path FILENAME name)
  tensai_embed(${name} ${path})
endforeach()

foreach(name IN ITEMS marked/marked.min.js dompurify/dist/purify.min.js highlight.js/highlight.min.js
    katex/katex.min.js katex/katex.min.css)
  cmake_path(GET name FILENAME file)
  string(MAKE_C_IDENTIFIER "TENSAI_${file}" found)
  string(TOUPPER ${found} found)
  find_file(${found} ${name} PATHS /usr/share/javascript /usr/share/nodejs
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED DOC "${name}, for the chat page")
  tensai_embed(lib/${file} ${${found}})
endforeach()

cmake_path(REPLACE_FILENAME TENSAI_KATEX_MIN_CSS fonts OUTPUT_VARIABLE font_folder)
file(GLOB fonts ${font_folder}/*.woff2)
if(NOT fonts)
  message(FATAL_ERROR "KaTeX's woff2 fonts are not in ${font_folder}.")
endif()
foreach(path IN LISTS fonts)
  cmake_path(GET path FILENAME name)
  tensai_embed(lib/fonts/${name} ${path})
endforeach()

file(CONFIGURE OUTPUT page_files.inc @ONLY
  CONTENT "@page_arrays@constexpr PageFile kPageFiles[] = {\n@page_entries@};\n")
# Compiled alone, so that a change to the page recompiles nothing else.
set_source_files_properties(service/page.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
