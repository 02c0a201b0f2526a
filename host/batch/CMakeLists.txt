tensai_add_library(batch PUBLIC tensai_generate Threads::Threads)
