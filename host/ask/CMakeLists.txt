tensai_add_library(ask PUBLIC tensai_batch)
