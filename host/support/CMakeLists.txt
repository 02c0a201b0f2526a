tensai_add_library(support PUBLIC tensai::sdk fmt::fmt Threads::Threads)
