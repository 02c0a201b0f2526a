find_path(TENSAI_VULKAN_INCLUDE vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
find_program(TENSAI_GLSLC glslc HINTS ENV VULKAN_SDK PATH_SUFFIXES bin)
if(NOT TENSAI_VULKAN_INCLUDE OR NOT TENSAI_GLSLC)
  message(STATUS "The vulkan backend is left out: it needs the Vulkan headers and glslc")
  return()
endif()

# add_shader(<name> <source> [<glslc option>...])
macro(add_shader name source)
  add_custom_command(OUTPUT ${name}.inc DEPFILE ${name}.d
    COMMAND ${TENSAI_GLSLC} --target-env=vulkan1.2 -Werror -mfmt=c ${ARGN} -MD -MF ${name}.d
      -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${source}.comp
    DEPENDS shaders/${source}.comp VERBATIM)
  list(APPEND compiled ${name}.inc)
  string(APPEND table "if (name == \"${name}\") {\n  static constexpr uint32_t kCode[] =\n"
    "#include \"${name}.inc\"\n  ;\n  return kCode;\n}\n")
endmacro()

foreach(shader attention convolution delta expert_sum group_experts hadamard heads map merge_splits
    norm prepare_rows route tile_matmul top vector_matmul)
  add_shader(${shader} ${shader} -O)
endforeach()
add_shader(dot_vector_matmul vector_matmul -O -DINTEGER_DOT)
add_shader(dot_tile_matmul tile_matmul -O -DINTEGER_DOT)
# The optimizer cannot read these until matrices.cpp has completed them, so that is left to the driver.
add_shader(matrix_tile_matmul tile_matmul -DCOOPERATIVE_MATRIX)
add_shader(matrix_attention matrix_attention)
file(CONFIGURE OUTPUT shader_table.inc CONTENT "${table}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tensai_add_plugin(vulkan KIND backend SOURCES ${sources} ${compiled} RANK 1000
  DEVICE_FILES /dev/dri/renderD* /dev/nvidiactl /dev/dxg)
target_include_directories(vulkan SYSTEM PRIVATE
  ${TENSAI_VULKAN_INCLUDE} ${CMAKE_CURRENT_BINARY_DIR})
tensai_compile_together(vulkan)
target_compile_definitions(vulkan PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(vulkan PRIVATE ${CMAKE_DL_LIBS})
