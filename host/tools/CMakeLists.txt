tensai_add_library(tools PUBLIC tensai_constraint PRIVATE nlohmann_json::nlohmann_json)
