tensai_add_subdirectories()

# It is installed with the host, since a family from elsewhere needs it too.
configure_file(spellings.json ${TENSAI_PLUGIN_OUTPUT_DIRECTORY}/spellings.json COPYONLY)
install(FILES spellings.json DESTINATION ${TENSAI_PLUGIN_SUBDIR})
