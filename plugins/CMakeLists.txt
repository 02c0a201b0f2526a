tensai_add_subdirectories()

# The target `plugins` builds them all. Each is installed in the component that is named after its
# Debian package.
add_custom_target(plugins)

function(install_plugins_below folder component)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL MODULE_LIBRARY)
      string(REGEX MATCH -ternary variant ${target})
      add_dependencies(plugins ${target})
      install(TARGETS ${target} DESTINATION ${TENSAI_PLUGIN_SUBDIR} COMPONENT ${component}${variant})
    endif()
  endforeach()
  get_directory_property(inner_folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner IN LISTS inner_folders)
    install_plugins_below(${inner} ${component})
  endforeach()
endfunction()

install_plugins_below(${CMAKE_CURRENT_SOURCE_DIR}/families tensai-families)
get_directory_property(backends DIRECTORY backends SUBDIRECTORIES)
foreach(folder IN LISTS backends)
  cmake_path(GET folder FILENAME name)
  install_plugins_below(${folder} tensai-backend-${name})
endforeach()
