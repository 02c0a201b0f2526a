tensai_add_library(tools
  PUBLIC tensai_chat tensai_constraint tensai_spellings
  PRIVATE tensai_jinja nlohmann_json::nlohmann_json)
