pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(tensai-host ${sources})
target_link_libraries(tensai-host PRIVATE
  tensai_catalog tensai_evaluate tensai_embed tensai_serve tensai_generate tensai_measure Boost::program_options nlohmann_json::nlohmann_json PkgConfig::EDIT)
set_source_files_properties(commands/version.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSAI_VERSION="${PROJECT_VERSION}")
# Plugins are found relative to the program, so it lies in bin/ here and when installed.
set_target_properties(tensai-host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(tensai-host plugins)
install(TARGETS tensai-host DESTINATION bin)
