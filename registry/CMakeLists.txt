tensai_add_library(registry PUBLIC tensai::sdk
  PRIVATE Boost::headers nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(tensai_registry PRIVATE
  BOOST_DLL_USE_STD_FS TENSAI_PLUGIN_SUBDIR="${TENSAI_PLUGIN_SUBDIR}")
tensai_compile_together(tensai_registry)
