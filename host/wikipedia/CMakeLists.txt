tensai_add_library(wikipedia PUBLIC tensai_generate PRIVATE tensai_hub tensai_jinja)
target_compile_definitions(tensai_wikipedia PRIVATE TENSAI_VERSION="${PROJECT_VERSION}")
