tensai_add_subdirectories()

# The target `plugins` builds them all, and `cmake --install` installs them.
add_custom_target(plugins)
file(GLOB lists */*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  if(targets)
    add_dependencies(plugins ${targets})
    install(TARGETS ${targets} DESTINATION ${TENSAI_PLUGIN_SUBDIR})
  endif()
endforeach()
