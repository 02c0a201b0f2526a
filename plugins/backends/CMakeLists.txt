tensai_add_subdirectories()
