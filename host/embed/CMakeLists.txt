tensai_add_library(embed PUBLIC tensai_generate Threads::Threads)
