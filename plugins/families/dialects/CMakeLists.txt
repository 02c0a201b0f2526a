# The host reads these, so they are installed with it.
file(GLOB files CONFIGURE_DEPENDS *.json *.jinja)
set(folder ${TENSAI_PLUGIN_OUTPUT_DIRECTORY}/dialects)
file(MAKE_DIRECTORY ${folder})
foreach(file ${files})
  configure_file(${file} ${folder}/ COPYONLY)
endforeach()
configure_file(qwen35.json ${folder}/qwen35moe.json COPYONLY)
install(FILES ${files} ${folder}/qwen35moe.json DESTINATION ${TENSAI_PLUGIN_SUBDIR}/dialects)
