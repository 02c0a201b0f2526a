pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(tensai-host ${sources})
target_link_libraries(tensai-host PRIVATE
  tensai_server tensai_workbench Boost::program_options PkgConfig::EDIT)
tensai_compile_together(tensai-host)
target_compile_definitions(tensai-host PRIVATE TENSAI_VERSION="${PROJECT_VERSION}")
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
