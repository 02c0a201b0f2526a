tensai_add_library(chat PUBLIC tensai_support PRIVATE tensai_jinja)
