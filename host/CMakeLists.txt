# tensai_add_layer(<name> [ABOVE <layer>...] [LIBRARIES <target>...])
#
# Makes the current folder into the library tensai_<name>, and each folder in it into an object
# library tensai_<folder>. The build fails if it includes a layer that it is not above.
function(tensai_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ABOVE;LIBRARIES")
  list(TRANSFORM arg_ABOVE PREPEND tensai_ OUTPUT_VARIABLE lower)

  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cpp *.hpp)
  set(check ${PROJECT_SOURCE_DIR}/host/check_layer.cmake)
  list(JOIN arg_ABOVE " " allowed)
  add_custom_command(OUTPUT includes.checked DEPENDS ${files} ${check} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} "-DALLOWED=${name} ${allowed}"
      -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked)

  add_library(tensai_${name} STATIC includes.checked)
  target_link_libraries(tensai_${name} PUBLIC tensai_common ${lower} PRIVATE ${arg_LIBRARIES})
  file(GLOB folders LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
  foreach(folder IN LISTS folders)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    if(sources)
      add_library(tensai_${folder} OBJECT ${sources})
      target_link_libraries(tensai_${folder} PRIVATE tensai_common ${arg_LIBRARIES})
      tensai_compile_together(tensai_${folder})
      target_sources(tensai_${name} PRIVATE $<TARGET_OBJECTS:tensai_${folder}>)
    endif()
  endforeach()
endfunction()

add_library(tensai_common INTERFACE)
target_link_libraries(tensai_common INTERFACE
  tensai_registry Boost::headers fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)
tensai_add_subdirectories()
