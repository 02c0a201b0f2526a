pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
add_subdirectory(screen)

# What the commands are made of is a library, so that tests can link it.
file(GLOB parts CONFIGURE_DEPENDS *.cpp chat/*.cpp)
list(FILTER parts EXCLUDE REGEX "/main\\.cpp$")
add_library(tensai_cli STATIC ${parts})
target_link_libraries(tensai_cli PUBLIC tensai_screen tensai_server tensai_workbench
  PRIVATE Boost::program_options PkgConfig::EDIT)
tensai_compile_together(tensai_cli)
target_compile_definitions(tensai_cli PUBLIC TENSAI_VERSION="${PROJECT_VERSION}")

file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
add_executable(tensai-host main.cpp ${commands})
target_link_libraries(tensai-host PRIVATE tensai_cli)
tensai_compile_together(tensai-host)
# Plugins are found relative to the program, so it lies in bin/ here and when installed.
set_target_properties(tensai-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(tensai-host plugins)
install(TARGETS tensai-host DESTINATION bin)

# The program writes its own manual, which takes an emulator when it is built for another CPU.
function(add_manual format path)
  cmake_path(GET path PARENT_PATH folder)
  set(file ${PROJECT_BINARY_DIR}/${path})
  add_custom_command(TARGET tensai-host POST_BUILD BYPRODUCTS ${file} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/${folder}
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tensai-host> manual ${format} > ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_manual(man share/man/man1/tensai-host.1)
  add_manual(bash share/bash-completion/completions/tensai-host)
  add_manual(zsh share/zsh/vendor-completions/_tensai-host)
  add_manual(fish share/fish/vendor_completions.d/tensai-host.fish)
endif()
